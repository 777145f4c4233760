#include "output/import/imported_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "output/output_file.h"
#include "session/binaries/finder.h"
#include "session/phrases.h"
#include "session/text_file.h"

namespace ptdecode {
namespace {

void require_room(const std::string& path, u64 address, u64 size) {
  if (size > kNever - address) throw BadInput(fmt::format("{} does not fit in memory at {:#x}", path, address));
}

std::unique_ptr<ElfFile> open_program(const std::string& path, bool x86) {
  std::string error;
  auto elf = ElfFile::open(path, error);
  if (!elf) throw BadInput(path + " " + (error.empty() ? "is not a file" : error));
  const u16 machine = elf->machine();
  if (x86 ? machine != EM_X86_64 && machine != EM_386 : machine != EM_AARCH64 && machine != EM_ARM) {
    throw BadInput(fmt::format("{} is not for {}, as the trace is", path, x86 ? "x86" : "Arm"));
  }
  const auto is_code = [](const ElfSegment& segment) { return segment.executable && segment.file_size != 0; };
  if (!elf->has_code() || std::ranges::none_of(elf->segments(), is_code)) {
    throw BadInput(path + " has no segment of code: it may be an object file, or hold only debug information");
  }
  return elf;
}

}  // namespace

Bytes ImportedFiles::read(const std::string& path) {
  if (!images_.contains(path)) {
    std::string error;
    auto image = path != "-" ? FileImage::open(path, error) : nullptr;
    if (!image) image = FileImage::copy_of(bytes_of(read_to_end(path)));  // a pipe; for all else it tells the cause
    images_[path] = std::move(image);
    inputs_.push_back(path);
  }
  return images_[path]->bytes();
}

void ImportedFiles::require_unchanged() const {
  for (const auto& [path, image] : images_) {
    if (image->has_changed()) throw BadInput(path + " changed while it was being read");
  }
}

void ImportedFiles::warn(const std::string& line) {
  if (std::ranges::count(warnings_, line) == 0) warnings_.push_back(line);
}

void ImportedFiles::put(MemoryDump& memory, const std::string& path, u64 address, Bytes bytes) {
  require_room(path, address, bytes.size());
  if (bytes.empty()) warn(path + " gives no bytes of memory");
  if (memory.put(address, bytes)) warn(path + " overlaps other memory and differs from it; its bytes are used");
}

void ImportedFiles::write(const std::string& name, std::span<const Bytes> pieces) const {
  std::filesystem::create_directories(folder_of(folder() + name));
  OutputFile file(folder() + name);
  for (const Bytes piece : pieces) file.write({reinterpret_cast<const char*>(piece.data()), piece.size()});
  file.commit();
}

std::vector<RawMapping> ImportedFiles::map(const MemoryDump& memory,
                                           const std::vector<ImportOptions::CodeFile>& elf_files,
                                           const RawSource& source) {
  const bool x86 = std::holds_alternative<RawPt>(source);
  const RawEtm* const etm = std::get_if<RawEtm>(&source);
  const bool thumb = etm != nullptr && is_m_profile(*etm);
  const bool aarch32 = thumb || (etm != nullptr && etm->protocol == RawEtm::Protocol::EtmV3OrPtm);
  const u16 machine = x86 ? EM_X86_64 : aarch32 ? EM_ARM : EM_AARCH64;

  // A file for each region, so that no instruction is read across a hole.
  const std::string space = ++spaces_ == 1 ? "" : fmt::format("/{}", spaces_);
  std::vector<RawMapping> mappings;
  for (MemoryDump::Region& region : memory.regions()) {
    const std::string head = elf_head_of(region, machine, thumb);
    region.pieces.insert(region.pieces.begin(), bytes_of(head));
    mappings.push_back(
        {fmt::format("{}/memory-{:x}", space, region.address), region.address, region.size, head.size()});
    write(mappings.back().path, region.pieces);
  }
  for (const ImportOptions::CodeFile& file : elf_files) map_elf(file, memory, x86, mappings);
  return mappings;
}

void ImportedFiles::map_elf(const ImportOptions::CodeFile& file, const MemoryDump& memory, bool x86,
                            std::vector<RawMapping>& into) {
  const auto elf = open_program(file.path, x86);
  inputs_.push_back(file.path);
  const u64 linked = std::ranges::min(elf->segments(), {}, &ElfSegment::address).address;
  const size_t first = into.size();
  std::vector<u8> patched;
  for (const ElfSegment& segment : elf->segments()) {
    if (!segment.executable || segment.file_size == 0) continue;
    require_room(file.path, file.address.value_or(linked), segment.address - linked);
    const u64 address = file.address.value_or(linked) + (segment.address - linked);
    require_room(file.path, address, segment.file_size);
    into.push_back({std::filesystem::canonical(file.path), address, segment.file_size, segment.offset});
    if (!memory.contradicts(address, elf->bytes().subspan(segment.offset, segment.file_size))) continue;
    if (patched.empty()) patched.assign(elf->bytes().begin(), elf->bytes().end());
    for (const auto& [start, bytes] : memory.within(address, segment.file_size)) {
      std::ranges::copy(bytes, &patched[segment.offset + (start - address)]);
    }
  }
  if (patched.empty()) return;

  const std::string name = fmt::format("/patched-{}/{}", ++patched_files_, file_name_of(into.back().path));
  const Bytes contents = patched;
  write(name, {&contents, 1});
  for (RawMapping& mapping : std::span(into).subspan(first)) mapping.path = name;
  warn(file.path + " differs from the memory at its addresses; its names are used, and the memory's bytes");
}

}  // namespace ptdecode
