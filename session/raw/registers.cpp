#include "session/raw/registers.h"

#include <fmt/format.h>

#include <charconv>

#include "ptdecode/errors.h"

namespace ptdecode {

RawEtm etm_of(const Registers& registers) {
  std::vector<std::string> missing;
  const auto optional = [&](const std::string& name) -> u32 {
    const auto found = registers.find(name);
    if (found == registers.end()) return 0;
    if (found->second > UINT32_MAX) throw BadInput(fmt::format("the register {} has more than 32 bits", name));
    return found->second;
  };
  const auto required = [&](const std::string& name) {
    if (!registers.contains(name)) missing.push_back(name);
    return optional(name);
  };

  RawEtm etm;
  if (registers.contains("ETMCR") || registers.contains("ETMIDR")) {
    etm = {RawEtm::Protocol::EtmV3OrPtm, required("ETMCR"), required("ETMIDR"), required("ETMCCER")};
  } else {
    etm = {RawEtm::Protocol::EtmV4, required("TRCCONFIGR"), required("TRCIDR0"),   required("TRCIDR1"),
           required("TRCIDR2"),     optional("TRCIDR8"),    optional("TRCDEVARCH")};
    // ETE has its version in TRCDEVARCH, and all ones in its place in TRCIDR1.
    if ((etm.devarch >> 12 & 15) == 5 || (etm.idr1 >> 8 & 15) == 15) {
      etm.protocol = RawEtm::Protocol::Ete;
      required("TRCDEVARCH");
    }
  }
  if (!missing.empty()) throw BadInput(fmt::format("the trace unit's registers lack {}", fmt::join(missing, ", ")));
  return etm;
}

std::optional<u64> parse_integer(std::string_view text) {
  const bool hex = text.starts_with("0x") || text.starts_with("0X");
  text.remove_prefix(hex ? 2 : 0);
  u64 value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, hex ? 16 : 10);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::string in_capitals(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
  return result;
}

}  // namespace ptdecode
