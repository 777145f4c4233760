#include "session/sideband/kernel_space.h"

#include "session/binaries/binaries.h"

namespace ptdecode {
namespace {

constexpr u64 kPageSize = 4096;
constexpr u64 kLongestInstruction = 15;

}  // namespace

KernelSpace::Poke KernelSpace::parse_poke(const Record& record) {
  ByteReader reader(record.body);
  const auto address = reader.read<u64>();
  const auto old_size = reader.read<u16>();
  const auto new_size = reader.read<u16>();
  const Poke poke{address, reader.take(old_size), reader.take(new_size)};
  const bool wraps = address < kPageSize || address > kNever - 2 * kPageSize - new_size;
  return record.is_kernels() && !wraps ? poke : Poke{};
}

KernelSpace::KernelSpace(const PerfData& data, std::span<const size_t> pokes, Binaries& binaries, MappingTrees& trees)
    : binaries_(binaries), trees_(trees) {
  // A range takes in every instruction that its poke touches, even one that starts or ends on another page.
  std::set<std::pair<u64, u64>> ranges;
  std::set<u64> poked;
  for (const size_t number : pokes) {
    const Poke poke = parse_poke(data.record(number));
    if (poke.new_bytes.empty()) continue;
    if (poked.insert(poke.address).second && poke.old_bytes.size() == poke.new_bytes.size())
      first_pokes_.push_back(poke);
    ranges.emplace((poke.address - kLongestInstruction) & -kPageSize,
                   (poke.address + poke.new_bytes.size() + kLongestInstruction + kPageSize - 1) & -kPageSize);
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

void KernelSpace::insert_in_kernel_half(Mapping mapping, Moment moment) {
  // Only a 32-bit kernel starts this low. Its recorder may still end the last mapping at 2^64-1.
  constexpr u64 kLowest32BitKernel = u64{1} << 30;
  constexpr u64 kEndOf32Bits = u64{1} << 32;
  if (mapping.start >= kLowest32BitKernel && mapping.start < kEndOf32Bits) {
    start_ = std::min(start_, mapping.start);
    mapping.end = std::min(mapping.end, kEndOf32Bits);
  }
  insert(clip(mapping, start_, kNever), moment);
}

void KernelSpace::map(std::string_view path, Bytes build_id, Mapping recorded, Moment moment) {
  // A recorder that may not see the kernel's addresses writes zeros.
  if (recorded.start == 0 && recorded.end == 0) {
    if (!names_kernel_image(path)) return;
    recorded.end = kNever;
  }
  Mapping mapping = binaries_.kernel_mapping(path, build_id, recorded);
  if (!image_start_ && names_kernel_image(path)) {
    image_start_ = mapping.start;
    for (const Mapping& held : binaries_.kcore_mappings()) insert_in_kernel_half(held, moment);
  }
  // Arm has its modules below the image, which a module with an open end must not hide.
  if (image_start_ && mapping.start < *image_start_) mapping.end = std::min(mapping.end, *image_start_);
  insert_in_kernel_half(mapping, moment);

  // A kcore that was read after the recording has its pokes in it already. Their old bytes undo them.
  for (auto poke = first_pokes_.rbegin(); poke != first_pokes_.rend(); ++poke) {
    const bool inside = poke->address >= mapping.start && poke->address < mapping.end;
    if (inside && binaries_.kcore_differs(mapping, poke->address, poke->old_bytes)) {
      patch(poke->address, poke->old_bytes, moment);
    }
  }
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
  if (unregister) return;
  ksymbol_ends_[address] = address + size;
  insert(binaries_.ksymbol_mapping(name, address, size), moment);
}

void KernelSpace::apply_text_poke(const Record& record, Moment moment) {
  const Poke poke = parse_poke(record);
  patch(poke.address, poke.new_bytes, moment);
}

void KernelSpace::patch(u64 address, Bytes bytes, Moment moment) {
  while (!bytes.empty()) {
    const Mapping* mapping = trees_.find(history_.latest(), address);
    if (mapping == nullptr) return;
    const size_t size = std::min<u64>(bytes.size(), mapping->end - address);
    insert(binaries_.patched(*mapping, address, bytes.first(size)), moment);
    address += size;
    bytes = bytes.subspan(size);
  }
}

}  // namespace ptdecode
