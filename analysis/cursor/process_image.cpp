#include "analysis/cursor/process_image.h"

#include <set>

#include "session/binaries/elf_file.h"
#include "session/sideband/user_spaces.h"

namespace ptdecode {
namespace {

std::optional<u64> first_segment_of(const Mapping& mapping) {
  std::string error;
  const std::string path = binary_of(mapping).path();
  const std::unique_ptr<ElfFile> elf = path.empty() ? nullptr : ElfFile::open(path, error);
  if (!elf) return std::nullopt;
  for (const ElfSegment& segment : elf->segments()) {
    const bool is_mapped =
        segment.offset < mapping.offset_of(mapping.end) && mapping.offset < segment.offset + segment.file_size;
    if (!segment.executable || !is_mapped) continue;
    return mapping.start - mapping.offset + segment.offset - segment.address + elf->segments().front().address;
  }
  return std::nullopt;
}

}  // namespace

// A space cannot be listed. But each of its mappings has a record, if only in the process that it was forked from.
ProcessImage::ProcessImage(const Session& session, AddressSpace space)
    : timeline_(session.timeline()), space_(static_cast<SpaceId>(space)) {
  const PerfData& data = session.data();
  std::set<const Code*> seen;
  std::set<i32> just_executed;  // the mappings from before an exec stay in a space, until others replace them
  for (size_t number = 0; number < data.record_count(); ++number) {
    if (data.record_type(number) == PERF_RECORD_COMM) {
      const Record comm = data.record(number);
      if ((comm.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) just_executed.insert(ByteReader(comm.body).read<i32>());
    }
    if (data.record_type(number) != PERF_RECORD_MMAP && data.record_type(number) != PERF_RECORD_MMAP2) continue;
    const std::optional<Mmap> mmap = parse_mmap(data.record(number));
    if (!mmap || mmap->is_data) continue;
    const bool follows_exec = just_executed.erase(mmap->pid) != 0;
    const Mapping* const mapping = timeline_.find(space_, mmap->range.start);
    if (mapping == nullptr || binary_of(*mapping).is_kernel() || binary_of(*mapping).name() != mmap->path) continue;
    if (!seen.insert(mapping->code).second) continue;
    const std::optional<u64> start = first_segment_of(*mapping);
    const bool is_program = follows_exec || seen.size() == 1;
    if (start) files_.insert(is_program ? files_.begin() : files_.end(), {&binary_of(*mapping), *start});
    if (is_program) has_program_ = start.has_value();
  }
}

Bytes ProcessImage::code(u64 address) const {
  const Mapping* const mapping = timeline_.find(space_, address);
  return mapping != nullptr ? mapping->bytes(mapping->offset_of(address)) : Bytes{};
}

bool ProcessImage::hides(const CursorPlace& place) {
  if (place.address >= timeline_.kernel_start()) return true;
  if (place.function.data() != recent_function_) {
    const Mapping* const mapping = timeline_.find(static_cast<SpaceId>(place.space), place.address);
    recent_function_ = place.function.data();
    is_stub_ = mapping != nullptr && binary_of(*mapping).function(mapping->offset_of(place.address)).stub;
  }
  return is_stub_;
}

bool ProcessImage::holds(const CursorPlace& place) const {
  if (static_cast<SpaceId>(place.space) == space_) return true;
  const Mapping* const then = timeline_.find(static_cast<SpaceId>(place.space), place.address);
  const Mapping* const now = timeline_.find(space_, place.address);
  return then != nullptr && now != nullptr && then->code == now->code &&
         then->offset_of(place.address) == now->offset_of(place.address);
}

}  // namespace ptdecode
