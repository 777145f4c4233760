#include "session/binaries/bpf_code.h"

#include <fmt/format.h>
#include <linux/bpf.h>

#include <algorithm>

#include "session/binaries/file_image.h"

namespace ptdecode {
namespace {

/// The bits that say which arrays perf fetched for a program.
enum BpfArray : u64 { kJitedCode = 1, kJitedAddresses = 1 << 3, kJitedLengths = 1 << 4, kProgramTags = 1 << 8 };

/// In the file, the pointers of `info` are offsets in `data`.
void add_bpf_functions(const bpf_prog_info& info, u64 arrays, Bytes data, std::vector<BpfFunction>& functions) {
  constexpr u64 kNeeded = kJitedCode | kJitedAddresses | kJitedLengths;
  if ((arrays & kNeeded) != kNeeded) return;
  ByteReader code(bytes_from(data, info.jited_prog_insns));
  ByteReader addresses(bytes_from(data, info.jited_ksyms));
  ByteReader lengths(bytes_from(data, info.jited_func_lens));
  ByteReader tags((arrays & kProgramTags) != 0 ? bytes_from(data, info.prog_tags) : Bytes{});
  code = ByteReader(code.take(info.jited_prog_len));  // the functions' code, end to end
  for (u32 i = 0; i < std::min(info.nr_jited_ksyms, info.nr_jited_func_lens); ++i) {
    BpfFunction function{addresses.read<u64>(), std::string(kBpfPrefix), code.take(lengths.read<u32>())};
    if (!addresses.ok() || function.code.empty()) return;
    for (const u8 byte : tags.take(BPF_TAG_SIZE)) function.name_prefix += fmt::format("{:02x}", byte);
    functions.push_back(std::move(function));
  }
}

}  // namespace

std::vector<BpfFunction> parse_bpf_functions(Bytes section) {
  std::vector<BpfFunction> functions;
  ByteReader reader(section);
  for (u32 left = reader.read<u32>(); left > 0; --left) {
    const auto info_size = reader.read<u32>();
    const auto data_size = reader.read<u32>();
    const auto arrays = reader.read<u64>();
    const Bytes stored = reader.take(info_size);  // the structure grows from release to release
    const Bytes data = reader.take(data_size);
    if (!reader.ok()) break;
    bpf_prog_info info{};
    std::copy_n(stored.begin(), std::min(stored.size(), sizeof info), reinterpret_cast<u8*>(&info));
    add_bpf_functions(info, arrays, data, functions);
  }
  return functions;
}

}  // namespace ptdecode
