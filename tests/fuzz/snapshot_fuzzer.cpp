// What `import` parses: the text files of a snapshot, and frames from a sink or a trace port.
#include <utility>

#include "ptdecode/errors.h"
#include "session/raw/formatted_trace.h"
#include "session/raw/memory_dump.h"
#include "session/raw/snapshot.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/snapshot_files.h"

namespace ptdecode::fuzz {
namespace {

// An input is files, each its name on a line and then its contents.
constexpr std::string_view kSeparator = "\n<>";

std::map<std::string, std::string_view> files_in(std::string_view input) {
  std::map<std::string, std::string_view> files;
  while (!input.empty()) {
    const std::string_view file = input.substr(0, input.find(kSeparator));
    const size_t name = std::min(file.find('\n'), file.size());
    files[std::string(file.substr(0, name))] = file.substr(std::min(name + 1, file.size()));
    input.remove_prefix(std::min(file.size() + kSeparator.size(), input.size()));
  }
  return files;
}

void require_inside(const std::string& name) {
  require(!name.starts_with('/') && !("/" + name + "/").ends_with("/../") && !name.starts_with("../"),
          "a snapshot names only files in its folder");
}

void unpack(Bytes bytes) {
  const FormattedTrace frames(bytes);
  size_t total = 0;
  for (const u8 id : frames.ids()) {
    const SourceTrace trace = frames.of_source(id);
    require(!trace.bytes.empty(), "an id that is listed has trace");
    u64 last = 0;
    for (const u64 place : trace.breaks) {
      require(place > std::exchange(last, place) && place < trace.bytes.size(), "there is trace around each break");
    }
    total += trace.bytes.size();
  }
  require(total <= bytes.size(), "frames hold no more than their size");
}

void lay_out(const std::vector<SnapshotDump>& dumps, std::string_view contents) {
  MemoryDump memory;
  for (const SnapshotDump& dump : dumps) {
    require_inside(dump.file);
    const Bytes bytes = bytes_of(contents.substr(std::min<u64>(dump.offset, contents.size()), dump.size));
    if (bytes.size() > kNever - dump.address) continue;
    memory.put(dump.address, bytes);
    require(!memory.contradicts(dump.address, bytes), "memory has what was put there last");
  }
  std::optional<u64> end;
  for (const MemoryDump::Region& region : memory.regions()) {
    require(!end || region.address > *end, "regions lie apart");
    end = region.address + region.size;
  }
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (const std::string_view port_sync : {"", "\xff\xff\xff\x7f\xff\x7f"}) {
    std::string& seed = all.emplace_back();
    for (const auto& [name, contents] : test::snapshot_files()) {
      seed += fmt::format("{}\n{}{}{}", name, name == "trace.bin" ? port_sync : "", contents, kSeparator);
    }
  }
  return all;
}

void test_one(Bytes input) {
  auto files = files_in(as_text(input));
  unpack(bytes_of(files["trace.bin"]));
  unpack(without_dstream_footers(bytes_of(files["trace.bin"])));
  const Snapshot snapshot = read_snapshot([&](const std::string& name) {
    require_inside(name);
    if (!files.contains(name)) throw BadInput("there is no " + name);
    return std::string(files[name]);
  });
  for (const SnapshotUnit& unit : snapshot.units) {
    require_inside(unit.buffer_file);
    lay_out(unit.dumps, files["code.bin"]);
  }
}

}  // namespace ptdecode::fuzz
