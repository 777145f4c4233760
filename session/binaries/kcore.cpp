#include "session/binaries/kcore.h"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include <algorithm>

#include "session/perfdata/writer.h"

namespace ptdecode {
namespace {

constexpr u64 kPieceSize = 16 << 10;

/// A piece reaches this far into the next, so that no block that starts in it is cut short.
constexpr u64 kPieceOverlap = 128;

/// The kernel fills free space for code with zeros or with traps: x86's INT3, or arm64's BRK #0x100. Decoding those
/// would invent instructions.
bool is_filler(Bytes bytes) {
  constexpr size_t kWords = 4;
  ByteReader reader(bytes);
  const auto words = reader.read<std::array<u32, kWords>>();
  return reader.ok() && std::ranges::count(words, words[0]) == kWords &&
         (words[0] == 0 || words[0] == 0xcccccccc || words[0] == 0xd4202000);
}

}  // namespace

std::unique_ptr<Kcore> Kcore::open_copy(const std::string& path) {
  std::string error;
  auto kcore = std::make_unique<Kcore>();
  kcore->copy_ = ElfFile::open(path, error);
  if (!kcore->copy_) return nullptr;
  kcore->path_ = path;
  kcore->segments_ = kcore->copy_->segments();
  return kcore;
}

std::unique_ptr<Kcore> Kcore::open_live(const std::string& path) {
  auto kcore = std::make_unique<Kcore>();
  kcore->path_ = path;
  kcore->descriptor_ = is_file(path) ? open(path.c_str(), O_RDONLY | O_CLOEXEC) : -1;
  if (kcore->descriptor_ < 0) return nullptr;
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(kcore->descriptor_, ELF_C_READ, nullptr), elf_end);
  GElf_Phdr header;
  for (int i = 0; gelf_getphdr(elf.get(), i, &header) != nullptr; ++i) {
    if (header.p_type == PT_LOAD) kcore->segments_.push_back({header.p_offset, header.p_vaddr, header.p_filesz});
  }
  return kcore->segments_.empty() ? nullptr : std::move(kcore);
}

Kcore::~Kcore() {
  if (descriptor_ >= 0) close(descriptor_);
}

Bytes Kcore::code_at(u64 address) const {
  const Bytes bytes = copy_ ? copy_->bytes_at(address) : read_live(address);
  return is_filler(bytes) ? Bytes{} : bytes;
}

Bytes Kcore::read_live(u64 address) const {
  const auto segment = std::ranges::find_if(segments_, [&](auto& s) { return address - s.address < s.file_size; });
  if (segment == segments_.end()) return {};
  const u64 start = (address - segment->address) / kPieceSize * kPieceSize;
  const std::lock_guard lock(mutex_);
  const auto [entry, added] = pieces_.try_emplace(segment->address + start);
  std::vector<u8>& piece = entry->second;
  if (added) {
    piece.resize(std::min(kPieceSize + kPieceOverlap, segment->file_size - start));
    piece.resize(std::max<ssize_t>(pread(descriptor_, piece.data(), piece.size(), segment->offset + start), 0));
  }
  return bytes_from(piece, address - entry->first);
}

Bytes Kcore::excerpt() const {
  const std::lock_guard lock(mutex_);
  std::vector<Elf64_Phdr> headers;
  std::vector<u8> memory;
  for (const auto& [address, piece] : pieces_) {
    if (headers.empty() || address - headers.back().p_vaddr > headers.back().p_filesz) {
      headers.push_back({.p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_offset = memory.size(), .p_vaddr = address});
    }
    Elf64_Phdr& header = headers.back();
    memory.resize(header.p_offset + (address - header.p_vaddr));  // drops the overlap of the piece before
    memory.insert(memory.end(), piece.begin(), piece.end());
    header.p_filesz = header.p_memsz = memory.size() - header.p_offset;
  }
  ByteWriter file;
  file.put(Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                      .e_type = ET_CORE,
                      .e_version = EV_CURRENT,
                      .e_phoff = sizeof(Elf64_Ehdr),
                      .e_ehsize = sizeof(Elf64_Ehdr),
                      .e_phentsize = sizeof(Elf64_Phdr),
                      .e_phnum = static_cast<u16>(headers.size())});
  for (Elf64_Phdr header : headers) {
    header.p_offset += sizeof(Elf64_Ehdr) + headers.size() * sizeof(Elf64_Phdr);
    file.put(header);
  }
  return bytes_of(excerpts_.emplace_back(file.append(memory).str()));
}

}  // namespace ptdecode
