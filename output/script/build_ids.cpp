#include <set>

#include "output/script/event_text.h"
#include "ptdecode/script.h"

namespace ptdecode {

void write_build_ids(const Trace& trace, const TextSink& sink) {
  const PerfData& data = session_of(trace).data();
  script::TextBuffer out;
  std::set<std::pair<std::string, std::string_view>> listed;
  const auto list = [&](Bytes id, std::string_view path) {
    const auto [entry, added] = listed.emplace(script::hex_bytes(id), path);
    if (added) out.format("{:40} {}\n", entry->first, printable(path));
  };
  for (const BuildIdEntry& entry : data.features().build_ids) list(entry.id, entry.path);

  // With --buildid-mmap there is no table.
  for (size_t number = 0; number < data.record_count(); ++number) {
    if (data.record_type(number) != PERF_RECORD_MMAP2) continue;
    const script::MmapRecord mmap(data.record(number));
    if (!mmap.build_id.empty()) list(mmap.build_id, mmap.path);
  }
  sink(out.view());
}

}  // namespace ptdecode
