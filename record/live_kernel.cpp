#include "record/live_kernel.h"

#include <sys/stat.h>

#include <algorithm>
#include <sstream>
#include <system_error>

#include "record/recording_file.h"
#include "session/binaries/text_symbols.h"

namespace ptdecode::recorder {

LiveKernel::LiveKernel()
    : kallsyms_(read_whole_file("/proc/kallsyms")),
      modules_(read_whole_file("/proc/modules")),
      kcore_(Kcore::open_live("/proc/kcore")) {
  const Kallsyms symbols(kallsyms_);
  const std::string anchor = symbols.address_of("_text") ? "_text" : "_stext";
  const std::optional<u64> start = symbols.address_of(anchor);
  const std::optional<u64> end = symbols.address_of("_etext");
  if (!start || !end) return;
  parts_.push_back({"[kernel.kallsyms]" + anchor, *start, *end - *start});

  std::istringstream lines(modules_);
  for (std::string line; std::getline(lines, line);) {
    Part module;
    std::string ignored;  // its count of users, their names and its state
    std::istringstream(line) >> module.name >> module.size >> ignored >> ignored >> ignored >> std::hex >> module.start;
    if (module.start != 0) parts_.push_back({"[" + module.name + "]", module.start, module.size});
  }
}

// Outside the image, only symbols tell where code is: that of modules, BPF programs and trampolines.
void LiveKernel::read_code() const {
  constexpr u64 kLongestFunction = 64 << 10;
  const auto read = [&](u64 start, u64 end) {
    for (u64 page = start / kPage * kPage; page < end; page += kPage) kcore_->code_at(page);
  };
  read(parts_.front().start, parts_.front().start + parts_.front().size);

  std::vector<std::pair<u64, bool>> symbols;  // the address, and whether it is code outside the image
  std::istringstream lines(kallsyms_);
  for (std::string line; std::getline(lines, line);) {
    char* rest = nullptr;
    const u64 address = std::strtoull(line.c_str(), &rest, 16);
    if (line.ends_with(']')) symbols.emplace_back(address, rest[1] == 't' || rest[1] == 'T');
  }
  std::ranges::sort(symbols);
  for (size_t index = 0; index < symbols.size(); ++index) {
    const auto [address, is_code] = symbols[index];
    const u64 next = index + 1 < symbols.size() ? symbols[index + 1].first : kNever;
    if (is_code) read(address, address + std::min(next - address, kLongestFunction));
  }
}

void LiveKernel::save(const std::string& folder) const {
  if (mkdir(folder.c_str(), S_IRWXU) != 0) throw std::system_error(errno, std::generic_category(), folder);
  read_code();
  write_private_file(folder + "/kallsyms", bytes_of(kallsyms_));
  write_private_file(folder + "/modules", bytes_of(modules_));
  write_private_file(folder + "/kcore", kcore_->excerpt());
}

}  // namespace ptdecode::recorder
