#include "session/binaries/jit.h"

#include <algorithm>

#include "session/binaries/text_symbols.h"

namespace ptdecode {
namespace {

std::string first_file(const std::vector<std::string>& places) {
  const auto found = std::find_if(places.begin(), places.end(), is_file);
  return found == places.end() ? "" : *found;
}

}  // namespace

AnonymousBinary::AnonymousBinary(const Finder& finder, i32 pid)
    : NamedBinary("/tmp/perf-" + std::to_string(pid) + ".map", "[JIT] tid " + std::to_string(pid), false),
      finder_(finder) {}

AnonymousBinary::PerfMap::PerfMap(const std::string& path)
    : text(read_whole_file(path)), symbols(perf_map_symbols(text)) {}

std::string AnonymousBinary::map_path() const { return first_file(finder_.side_file_places(name())); }

Symbol AnonymousBinary::symbol(u64 offset) const {
  return map_.get([&] { return map_path(); }).symbols.find(offset);
}

std::vector<UsedFile> AnonymousBinary::files() const {
  const std::string path = map_path();
  if (path.empty()) return {};
  return {{path, name().substr(1)}};
}

std::optional<BinaryProblem> AnonymousBinary::lack() const {
  return BinaryProblem{.cause = "code in anonymous memory is in no file",
                       .remedy = "have the JIT compiler write a jitdump file"};
}

JitBinary::JitBinary(const std::string& name, const Jitdump::Body& body)
    : NamedBinary(name, file_name_of(name), false), body_(body) {}

Symbol JitBinary::symbol(u64 offset) const {
  return peek(offset).empty() ? Symbol{} : Symbol{body_.address, body_.address + body_.code.size(), body_.name};
}

std::vector<SourceLine> JitBinary::lines(u64 offset) const {
  const auto& lines = body_.lines;
  const auto after = std::partition_point(lines.begin(), lines.end(), [&](auto& l) { return l.address <= offset; });
  if (after == lines.begin() || peek(offset).empty()) return {};
  return {{after[-1].file, after[-1].line, body_.name}};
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
  path.remove_prefix(path.rfind('/') + 1);
  return path.starts_with("jit-") && path.ends_with(".dump");
}

JitFile::JitFile(const Finder& finder, const std::string& path, i32 pid, TimeConversion conversion) {
  const std::vector<std::string> places = finder.side_file_places(path);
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
    loads_.push_back({dump_.arch_timestamps ? conversion.to_ns(time) : time,
                      {address, address + body.code.size(), body.address, &binaries_[number]}});
  }
  std::stable_sort(loads_.begin(), loads_.end(), [](auto& a, auto& b) { return a.time < b.time; });
}

}  // namespace ptdecode
