#include "session/formats/spe_info.h"

#include <algorithm>
#include <cstdlib>

#include "ptdecode/errors.h"

namespace ptdecode {

SpeInfo::SpeInfo(const PerfData& data) {
  constexpr u64 kCpuMagic = 0x1010101010101010;
  constexpr u64 kHeaderWords = 4;
  const Bytes all = data.aux_info()->priv;
  ByteReader words(all);
  const auto take_words = [&](u64 count) { return ByteReader(words.take(std::min<u64>(count, all.size()) * 8)); };

  // The old layout has no version, and only its size tells it.
  if (all.size() == 2 * sizeof(u64)) {
    pmus_.push_back(words.read<u64>());
    common_codes_ = spe::source_codes_of(std::strtoull(data.features().cpuid.c_str(), nullptr, 16));
    return;
  }

  // The header and each cpu's block tell their lengths, so later versions can add to their ends.
  words.skip(sizeof(u64));
  const auto header_words = words.read<u64>();
  pmus_.push_back(words.read<u64>());
  const auto cpus = words.read<u64>();
  bool valid = header_words >= kHeaderWords;
  if (valid) take_words(header_words - kHeaderWords);
  for (u64 index = 0; index < cpus && valid; ++index) {
    valid = words.read<u64>() == kCpuMagic;
    const auto cpu = static_cast<i32>(words.read<u64>());
    ByteReader block = take_words(words.read<u64>());
    const spe::SourceCodes* const codes = codes_[cpu] = spe::source_codes_of(block.read<u64>());
    common_codes_ = index == 0 || codes == common_codes_ ? codes : nullptr;
    if (const auto pmu = block.read<u64>(); block.ok()) pmus_.push_back(pmu);
  }
  if (!valid || !words.ok()) throw BadInput("the Arm SPE settings (AUXTRACE_INFO) are cut short or damaged");
  std::ranges::sort(pmus_);
}

bool SpeInfo::has_pmu(u64 type) const { return std::ranges::binary_search(pmus_, type); }

const spe::SourceCodes* SpeInfo::source_codes(i32 cpu) const {
  const auto found = codes_.find(cpu);
  return found != codes_.end() ? found->second : common_codes_;
}

}  // namespace ptdecode
