#include "session/binaries/jit.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "session/binaries/demangle.h"
#include "session/binaries/text_symbols.h"
#include "session/phrases.h"

namespace ptdecode {
namespace {

std::string first_file(const std::vector<std::string>& places) {
  const auto found = std::find_if(places.begin(), places.end(), is_file);
  return found == places.end() ? "" : *found;
}

/// Flags the loads that may land on the code of an earlier one.
void flag_replacements(std::vector<Binaries::JitLoad>& loads) {
  std::map<u64, u64> used;  // disjoint ranges
  for (Binaries::JitLoad& load : loads) {
    u64 start = load.mapping.start;
    u64 end = load.mapping.end;
    for (auto next = used.lower_bound(end); next != used.begin() && std::prev(next)->second > start;) {
      start = std::min(start, std::prev(next)->first);
      end = std::max(end, std::prev(next)->second);
      used.erase(std::prev(next));
      load.replaces = true;
    }
    used.emplace(start, end);
  }
}

std::string clock_remedy(const RecordingClock& clock) {
  if (!clock.has_trace) return "record with perf record -k mono, and have the runtime write that clock's times";
  return "have the runtime write the TSC's times, as with JITDUMP_USE_ARCH_TIMESTAMP=1, and record without -k";
}

}  // namespace

bool is_anonymous(std::string_view path) {
  return path == "//anon" || path == "[heap]" || path.starts_with("/dev/zero") || path.starts_with("/anon_hugepage") ||
         path.starts_with("[stack") || path.starts_with("/SYSV") || path.starts_with("[anon:") ||
         path.starts_with("[anon_shmem:");
}

AnonymousBinary::AnonymousBinary(const Finder& finder, i32 pid)
    : NamedBinary("/tmp/perf-" + std::to_string(pid) + ".map", "[JIT] tid " + std::to_string(pid), false),
      finder_(finder),
      pid_(pid) {}

AnonymousBinary::PerfMap::PerfMap(const std::string& path)
    : text(read_whole_file(path)), symbols(perf_map_symbols(text)) {}

const std::string& AnonymousBinary::map_path() const {
  return map_path_.get([&] {
    const std::optional<Container> container = finder_.containers().of(pid_);
    const std::string live = container ? fmt::format("{}/tmp/perf-{}.map", container->root, container->inner_pid) : "";
    return first_file(finder_.side_file_places(name(), live));
  });
}

Symbol AnonymousBinary::symbol(u64 offset) const {
  return map_.get([&] { return map_path(); }).symbols.find(offset);
}

std::vector<UsedFile> AnonymousBinary::files() const {
  if (map_path().empty()) return {};
  return {{map_path(), name().substr(1)}};
}

std::optional<BinaryProblem> AnonymousBinary::lack() const {
  return BinaryProblem{.cause = "code in anonymous memory is in no file",
                       .remedy = "have the JIT compiler write a jitdump file"};
}

JitBinary::JitBinary(const std::string& name, const Jitdump::Body& body)
    : NamedBinary(name, file_name_of(name), false), body_(body) {}

std::string_view JitBinary::function_name() const {
  return function_name_.get([&] { return demangle(std::string(body_.name).c_str()); });
}

Symbol JitBinary::symbol(u64 offset) const {
  return peek(offset).empty() ? Symbol{} : Symbol{body_.address, body_.address + body_.code.size(), function_name()};
}

std::vector<SourceLine> JitBinary::lines(u64 offset) const {
  const auto& lines = body_.lines;
  const auto after = std::partition_point(lines.begin(), lines.end(), [&](auto& l) { return l.address <= offset; });
  if (after == lines.begin() || peek(offset).empty()) return {};
  return {{after[-1].file, after[-1].line, function_name()}};
}

std::vector<LineRow> JitBinary::line_table() const {
  std::vector<LineRow> rows;
  for (const Jitdump::Line& line : body_.lines) {
    if (peek(line.address).empty()) continue;
    if (!rows.empty()) rows.back().end = line.address;
    rows.push_back({line.address, body_.address + body_.code.size(), line.file, line.line});
  }
  return rows;
}

bool JitFile::is_named(std::string_view path) {
  path = file_name_of(path);
  return path.starts_with("jit-") && path.ends_with(".dump");
}

JitFile::JitFile(const Finder& finder, const std::string& path, i32 pid, const RecordingClock& clock, u64 mapped_at) {
  const std::optional<Container> container = finder.containers().of(pid);
  const std::vector<std::string> places =
      finder.side_file_places(path, container ? container->root + rooted(path) : "");
  const std::string found = first_file(places);
  std::string error;
  image_ = FileImage::open(found, error);
  if (image_) {
    dump_ = parse_jitdump(image_->bytes());
    error = dump_.error;
    file_ = UsedFile{found, rooted(path).substr(1)};
  }
  if (!image_ || !error.empty()) {
    const std::string cause = found.empty() ? "not found" : found + " " + error;
    problem_ = BinaryProblem{.name = path,
                             .tried = places,
                             .cause = cause,
                             .remedy = "put the whole file beside the recording, or use --symfs DIR or --binaries DIR"};
  }

  // These are the names of the files that `perf inject --jit` would write.
  const std::string stem = folder_of(path) + "/jitted-" + std::to_string(pid) + "-";
  for (const Jitdump::Body& body : dump_.bodies)
    binaries_.emplace_back(stem + std::to_string(body.index) + ".so", body);
  for (const auto& [time, address, number] : dump_.placements) {
    const Jitdump::Body& body = dump_.bodies[number];
    if (address + body.code.size() < address) continue;
    loads_.push_back({time, {address, address + body.code.size(), body.address, &binaries_[number]}});
  }
  std::ranges::stable_sort(loads_, {}, &Binaries::JitLoad::time);
  flag_replacements(loads_);
  time_loads(path, clock, mapped_at);
}

/// Turns the file's times into the recording's.
void JitFile::time_loads(const std::string& path, const RecordingClock& clock, u64 mapped_at) {
  const bool is_exact = clock.has_times && (dump_.arch_timestamps ? clock.from_tsc.has_value() : clock.is_monotonic);
  // A runtime maps the file at about the time that it puts into the header.
  const u64 skew = mapped_at != 0 && dump_.start_time != 0 ? mapped_at - dump_.start_time : 0;
  for (Binaries::JitLoad& load : loads_) {
    if (is_exact) {
      if (dump_.arch_timestamps) load.time = clock.from_tsc.value_or(TimeConversion{}).to_ns(load.time);
    } else {
      // The first code at an address may as well be there from the start, so only its successors need an estimate.
      load.time = load.replaces && clock.has_times ? std::max<i64>(load.time + skew, 0) : 0;
    }
  }

  const auto replacements = std::ranges::count(loads_, true, &Binaries::JitLoad::replaces);
  if (is_exact || loads_.empty() || (!clock.has_times && replacements == 0)) return;
  const std::string effect =
      replacements == 0 ? "no function took another's address, so no harm is done"
                        : fmt::format("{} of {} functions took another's address, at a moment that had to be guessed",
                                      replacements, loads_.size());
  guess_ = Trouble{Trouble::Kind::Guess, "its times are on another clock than the recording's: " + effect,
                   clock.has_times ? clock_remedy(clock) : "record with perf record --timestamp", path};
}

}  // namespace ptdecode
