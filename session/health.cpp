#include "session/health.h"

#include <fmt/core.h>

#include "session/perfdata/perf_data.h"

namespace ptdecode {

std::optional<Trouble> gaps_of(const Health& health) {
  if (health.errors.empty()) return std::nullopt;
  std::string kinds;
  for (const auto& [code, count] : health.errors) {
    kinds += fmt::format("{}{} x \"{}\"", kinds.empty() ? "" : ", ", count, describe(code));
  }
  u64 lost = 0;
  for (const auto& [cause, bytes] : health.lost_bytes) lost += bytes;
  Trouble gaps{Trouble::Kind::Gap, "the trace has gaps: " + kinds};
  if (lost != 0) gaps.cause += fmt::format("; {} of {} bytes were skipped", lost, health.trace_bytes);
  return gaps;
}

u64 count_lost_records(const PerfData& data) {
  u64 lost = 0;
  for (size_t number = 0; number < data.record_count(); ++number) {
    if (data.record_type(number) != PERF_RECORD_LOST) continue;
    ByteReader fields(data.record(number).body);
    fields.skip(sizeof(u64));  // the event's id
    lost += std::min(fields.read<u64>(), kNever - lost);
  }
  return lost;
}

std::vector<std::string> lines_of(const std::vector<Trouble>& troubles) {
  std::vector<std::string> lines(troubles.size());
  std::ranges::transform(troubles, lines.begin(), &Trouble::line);
  return lines;
}

}  // namespace ptdecode
