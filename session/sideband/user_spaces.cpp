#include "session/sideband/user_spaces.h"

#include "session/binaries/jit.h"
#include "session/perfdata/format.h"

namespace ptdecode {
namespace {

constexpr u64 kHugePage = 2 << 20;

/// All of the executable segment of which `file` maps a part. Only that part, if the file cannot be had.
Mapping whole_segment(const Mapping& file) {
  for (const CodeSegment& segment : binary_of(file).code_segments()) {
    const u64 first = segment.offset / kPage * kPage;
    const u64 last = (segment.offset + segment.size + kPage - 1) / kPage * kPage;
    const u64 bias = file.start - file.offset;
    if (first < file.offset_of(file.end) && file.offset < last) return {first + bias, last + bias, first, file.code};
  }
  return file;
}

bool overlaps_any(const std::map<u64, u64>& ranges, const Mapping& mapping) {
  const auto after = ranges.lower_bound(mapping.end);
  return after != ranges.begin() && std::prev(after)->second > mapping.start;
}

}  // namespace

std::optional<Mmap> parse_mmap(const Record& record) {
  ByteReader reader(record.body);
  Mmap mmap{reader.read<i32>(), reader.read<i32>(), {.start = reader.read<u64>()}};
  mmap.range.end = mmap.range.start + std::min(reader.read<u64>(), kNever - mmap.range.start);
  mmap.range.offset = reader.read<u64>();
  if (record.type == PERF_RECORD_MMAP2) {
    const size_t size = static_cast<u8>(reader.read<u32>());
    const Bytes id = reader.take(perf_file::kLongestBuildId);
    if ((record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) mmap.build_id = id.first(std::min(size, id.size()));
    reader.skip(2 * sizeof(u32));  // protection and flags
  }
  mmap.path = reader.text(reader.left());
  mmap.is_data = (record.misc & PERF_RECORD_MISC_MMAP_DATA) != 0;
  return reader.ok() ? std::optional(mmap) : std::nullopt;
}

const Mapping* UserSpaces::find(Threads::Process process, u64 address) const {
  return trees_.find(threads_.mappings(process).latest(), address);
}

void UserSpaces::insert(Threads::Process process, const Mapping& mapping, Moment moment) {
  History<MappingTrees::Tree>& history = threads_.mappings(process);
  history.set(moment, trees_.insert(history.latest(), mapping));
}

void UserSpaces::fork(Threads::Process parent, Threads::Process child) {
  const Mapping program = processes_[parent].program;
  processes_[child].program = program;
}

void UserSpaces::map(const Mmap& mmap, u64 time, Moment moment) {
  const Threads::Process process = threads_.meet(mmap.pid, mmap.tid, moment).process;
  const Mapping mapping = binaries_.user_mapping(mmap.pid, mmap.path, mmap.build_id, mmap.range);
  const bool anonymous = is_anonymous(mmap.path);
  // hugetlbfs and shared memory show as files that have been deleted.
  const bool fileless = anonymous || (mmap.build_id.empty() && (is_memfd(mmap.path) || mmap.path.ends_with(kDeleted)));
  // Each change of protection is recorded as a new mapping, which would hide the code that a jitdump file describes.
  if (fileless && overlaps_any(processes_[process].jit_code, mapping)) return;
  if (mmap.is_data) {
    insert(process, mapping, moment);
  } else if (fileless) {
    const bool huge = (mapping.start | mapping.end) % kHugePage == 0 || mmap.path.starts_with("/anon_hugepage");
    map_fileless(process, {mapping, anonymous, huge}, moment);
    // The program itself may have been deleted, and then a library that comes next must not be taken for it.
    if (!anonymous && processes_[process].program.code == nullptr) map_file(process, mapping, moment);
  } else if (mmap.path.starts_with('/') && !JitFile::is_named(mmap.path)) {
    map_file(process, mapping, moment);
  } else {
    insert(process, mapping, moment);
  }

  if (!JitFile::is_named(mmap.path) || !jit_dumps_.emplace(process, mmap.path).second) return;
  for (const Binaries::JitLoad& load : binaries_.jit_loads(mmap.pid, mmap.path, mmap.range.start, time)) {
    jit_loads_.emplace(load.time, PendingLoad{process, load.mapping});
  }
}

void UserSpaces::map_file(Threads::Process process, const Mapping& mapping, Moment moment) {
  ProcessState& state = processes_[process];
  if (state.program.code == nullptr) state.program = mapping;
  files_.insert(mapping.code);
  insert(process, mapping, moment);
  // perf lists the mappings of a running process by address, so a copy of a file's first pages comes before the file.
  if (state.last_fileless.range.end != mapping.start) return;
  if (const auto text = copied_text(state, state.last_fileless, mapping)) insert(process, *text, moment);
}

void UserSpaces::map_fileless(Threads::Process process, const Fileless& memory, Moment moment) {
  ProcessState& state = processes_[process];
  const Mapping& range = memory.range;
  state.last_fileless = memory;
  std::optional<Mapping> text;
  const u64 program = std::clamp(state.program.start, range.start, range.end);
  for (const u64 address : {range.start, range.end - 1, program, range.start - 1}) {
    const Mapping* file = find(process, address);
    if (!text && file != nullptr && files_.contains(file->code)) text = copied_text(state, memory, *file);
  }
  insert(process, range, moment);
  if (text) insert(process, *text, moment);
}

/// A program gets its code onto huge pages by putting a copy at the same address. But a library that was unloaded
/// leaves no record either, and a JIT compiler may then get its addresses. So for a library, the memory must also lie
/// within its code, and be either huge pages or exactly the range that the file had.
std::optional<Mapping> UserSpaces::copied_text(const ProcessState& state, const Fileless& memory, const Mapping& file) {
  const Mapping& range = memory.range;
  const bool is_program = file.code == state.program.code;
  const bool is_exact = memory.is_anonymous && range.start == file.start && range.end == file.end;
  if (range.code == file.code || !(is_program || is_exact || memory.is_huge)) return std::nullopt;
  const Mapping text = clip(whole_segment(file), range.start, range.end);
  const bool is_within = text.start == range.start && text.end == range.end;
  if (text.start >= text.end || !(is_program || is_exact || is_within)) return std::nullopt;
  copied_files_.insert(binary_of(file).name());
  return text;
}

void UserSpaces::load_jit_code(u64 time, Moment moment) {
  while (!jit_loads_.empty() && (jit_loads_.begin()->first < time || jit_loads_.begin()->first == 0)) {
    const auto [process, mapping] = jit_loads_.begin()->second;
    jit_loads_.erase(jit_loads_.begin());
    insert(process, mapping, moment);
    processes_[process].jit_code[mapping.start] = mapping.end;
  }
}

std::vector<Trouble> UserSpaces::guesses() const {
  std::vector<Trouble> all;
  all.reserve(copied_files_.size());
  for (const std::string& name : copied_files_) {
    all.push_back({.kind = Trouble::Kind::Guess,
                   .cause = "other memory replaced its code, and is taken to be a copy of it, as for huge pages",
                   .binary = name});
  }
  return all;
}

}  // namespace ptdecode
