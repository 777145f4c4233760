#include "session/raw/memory_dump.h"

#include <elf.h>

#include <algorithm>

#include "session/perfdata/writer.h"

namespace ptdecode {

bool MemoryDump::put(u64 address, Bytes bytes) {
  if (bytes.empty()) return false;
  const bool differed = contradicts(address, bytes);
  const u64 end = address + bytes.size();
  for (const u64 cut : {address, end}) {
    const auto after = pieces_.lower_bound(cut);
    if (after == pieces_.begin()) continue;
    auto& [start, piece] = *std::prev(after);
    if (cut - start >= piece.size()) continue;
    pieces_.emplace(cut, piece.subspan(cut - start));
    piece = piece.first(cut - start);
  }
  pieces_.erase(pieces_.lower_bound(address), pieces_.lower_bound(end));
  pieces_.emplace(address, bytes);
  return differed;
}

std::vector<std::pair<u64, Bytes>> MemoryDump::within(u64 address, u64 size) const {
  std::vector<std::pair<u64, Bytes>> parts;
  auto piece = pieces_.upper_bound(address);
  if (piece != pieces_.begin()) --piece;
  for (; piece != pieces_.end() && piece->first < address + size; ++piece) {
    const u64 begin = std::max(piece->first, address);
    const u64 end = std::min(piece->first + piece->second.size(), address + size);
    if (begin < end) parts.emplace_back(begin, piece->second.subspan(begin - piece->first, end - begin));
  }
  return parts;
}

bool MemoryDump::contradicts(u64 address, Bytes bytes) const {
  return std::ranges::any_of(within(address, bytes.size()), [&](const auto& part) {
    return !std::ranges::equal(part.second, bytes.subspan(part.first - address, part.second.size()));
  });
}

std::vector<MemoryDump::Region> MemoryDump::regions() const {
  std::vector<Region> all;
  for (const auto& [address, bytes] : pieces_) {
    if (all.empty() || all.back().address + all.back().size != address) all.push_back({address});
    all.back().size += bytes.size();
    all.back().pieces.push_back(bytes);
  }
  return all;
}

std::string elf_head_of(const MemoryDump::Region& region, u16 machine, bool thumb) {
  constexpr u64 kAlignment = 128;  // offsets are aligned like their addresses, which decoding Thumb relies on
  static_assert(sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr) <= kAlignment);
  const u64 offset = kAlignment + region.address % kAlignment;
  const Elf64_Ehdr file{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                        .e_type = ET_EXEC,
                        .e_machine = machine,
                        .e_version = EV_CURRENT,
                        .e_entry = region.address | static_cast<u64>(thumb),
                        .e_phoff = sizeof(Elf64_Ehdr),
                        .e_ehsize = sizeof(Elf64_Ehdr),
                        .e_phentsize = sizeof(Elf64_Phdr),
                        .e_phnum = 1};
  const Elf64_Phdr code{PT_LOAD,        PF_R | PF_X, offset,      region.address,
                        region.address, region.size, region.size, kAlignment};
  std::string head = ByteWriter().put(file, code).str();
  head.resize(offset);
  return head;
}

}  // namespace ptdecode
