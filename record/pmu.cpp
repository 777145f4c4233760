#include "record/pmu.h"

#include <fmt/format.h>

#include <bit>
#include <map>

#include "ptdecode/errors.h"

namespace ptdecode::recorder {

// A term's file reads like "config:14-17". Its bits need not be adjacent.
Pmu::Field Pmu::field_of(const std::string& term) const {
  static const std::map<std::string, size_t> kWords{{"config", offsetof(perf_event_attr, config)},
                                                    {"config1", offsetof(perf_event_attr, config1)},
                                                    {"config2", offsetof(perf_event_attr, config2)}};
  const std::string format = text("format/" + term);
  const size_t colon = format.find(':');
  const auto word = kWords.find(format.substr(0, colon));
  if (colon == std::string::npos || word == kWords.end()) return {};
  Field field{word->second};
  for (const i32 bit : parse_number_list(format.substr(colon + 1))) field.bits |= u64{1} << (bit & 63);
  return field;
}

void Pmu::set(perf_event_attr& attr, const Term& term) const {
  const Field field = field_of(term.name);
  if (field.bits == 0) {
    std::vector<std::string> known = host_.entries(path("format"));
    std::erase_if(known, [&](const std::string& other) { return bits_of(other) == 0; });
    throw BadOption(fmt::format("{} has no setting '{}'; it has {}", name_, term.name,
                                known.empty() ? "none" : fmt::to_string(fmt::join(known, ", "))));
  }
  u8* place = reinterpret_cast<u8*>(&attr) + field.word;
  u64 word = load<u64>(place) & ~field.bits;
  u64 rest = term.value;
  for (u64 bits = field.bits; bits != 0; bits &= bits - 1, rest >>= 1) word |= (rest & 1) << std::countr_zero(bits);
  if (rest != 0) {
    throw BadOption(fmt::format("{}={} does not fit: {} has {} bits for it", term.name, term.value, name_,
                                std::popcount(field.bits)));
  }
  std::memcpy(place, &word, sizeof word);
}

u64 Pmu::get(const perf_event_attr& attr, const std::string& term) const {
  const Field field = field_of(term);
  const auto word = load<u64>(reinterpret_cast<const u8*>(&attr) + field.word);
  u64 value = 0;
  int place = 0;
  for (u64 bits = field.bits; bits != 0; bits &= bits - 1) value |= (word >> std::countr_zero(bits) & 1) << place++;
  return value;
}

}  // namespace ptdecode::recorder
