#include "session/sideband/kernel_space.h"

#include "session/binaries/binaries.h"

namespace ptdecode {
namespace {

constexpr u64 kPageSize = 4096;
constexpr u64 kLongestInstruction = 15;

struct Poke {
  u64 address = 0;
  Bytes bytes;  ///< empty if the record changes nothing
};

Poke parse_poke(const Record& record) {
  ByteReader reader(record.body);
  const auto address = reader.read<u64>();
  const auto old_size = reader.read<u16>();
  const auto new_size = reader.read<u16>();
  reader.skip(old_size);
  const Bytes bytes = reader.take(new_size);
  const bool in_kernel = (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
  const bool wraps = address < kPageSize || address > kNever - 2 * kPageSize - new_size;
  return in_kernel && !wraps ? Poke{address, bytes} : Poke{};
}

}  // namespace

KernelSpace::KernelSpace(const PerfData& data, Binaries& binaries, MappingTrees& trees)
    : binaries_(binaries), trees_(trees) {
  // A range takes in every instruction that its poke touches, even one that starts or ends on another page.
  std::set<std::pair<u64, u64>> ranges;
  for (size_t number = 0, count = data.record_count(); number < count; ++number) {
    if (data.record_type(number) != PERF_RECORD_TEXT_POKE) continue;
    const Poke poke = parse_poke(data.record(number));
    if (poke.bytes.empty()) continue;
    ranges.emplace((poke.address - kLongestInstruction) & -kPageSize,
                   (poke.address + poke.bytes.size() + kLongestInstruction + kPageSize - 1) & -kPageSize);
  }
  u64 reached = 0;
  for (const auto& [start, end] : ranges) {
    if (start >= reached) cuts_.insert({reached, start});
    reached = std::max(reached, end);
  }
  cuts_.insert(reached);
}

void KernelSpace::insert(const Mapping& mapping, Moment moment) {
  MappingTrees::Tree tree = history_.latest();
  for (u64 at = mapping.start; at < mapping.end;) {
    const auto cut = cuts_.upper_bound(at);
    const Mapping piece = clip(mapping, at, cut == cuts_.end() ? kNever : *cut);
    tree = trees_.insert(tree, piece);
    at = piece.end;
  }
  history_.set(moment, tree);
}

void KernelSpace::map(std::string_view path, Bytes build_id, Mapping recorded, Moment moment) {
  // A recorder that may not see the kernel's addresses writes zeros.
  if (recorded.start == 0 && recorded.end == 0) {
    if (!path.starts_with("[kernel.kallsyms]")) return;
    recorded.end = kNever;
  }
  const Mapping mapping = binaries_.kernel_mapping(path, build_id, recorded);
  constexpr u64 kLowestKernel = u64{1} << 30;
  const bool is_32_bit = mapping.start >= kLowestKernel && mapping.end <= u64{1} << 32;
  if (is_32_bit) start_ = std::min(start_, mapping.start);
  insert(clip(mapping, start_, kNever), moment);
}

void KernelSpace::apply_ksymbol(const Record& record, Moment moment) {
  ByteReader reader(record.body);
  const auto address = reader.read<u64>();
  const auto size = reader.read<u32>();
  reader.skip(sizeof(u16));  // what made it
  const bool unregister = (reader.read<u16>() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) != 0;
  const std::string_view name = reader.text(reader.left());
  if (!reader.ok() || address + size <= address) return;

  if (const auto known = ksymbol_ends_.find(address); known != ksymbol_ends_.end()) {
    history_.set(moment, trees_.erase(history_.latest(), address, known->second));
    ksymbol_ends_.erase(known);
  }
  if (unregister || trees_.find(history_.latest(), address) != nullptr) return;
  ksymbol_ends_[address] = address + size;
  insert(binaries_.ksymbol_mapping(name, address, size), moment);
}

void KernelSpace::apply_text_poke(const Record& record, Moment moment) {
  for (Poke poke = parse_poke(record); !poke.bytes.empty();) {
    const Mapping* mapping = trees_.find(history_.latest(), poke.address);
    if (mapping == nullptr) return;
    const size_t size = std::min<u64>(poke.bytes.size(), mapping->end - poke.address);
    insert(binaries_.patched(*mapping, poke.address, poke.bytes.first(size)), moment);
    poke = {poke.address + size, poke.bytes.subspan(size)};
  }
}

}  // namespace ptdecode
