#include "session/health.h"

#include <fmt/format.h>

#include "session/perfdata/perf_data.h"

namespace ptdecode {

std::optional<Trouble> gaps_of(const Health& health) {
  std::string kinds;
  for (const auto& [code, count] : health.errors) {
    if (code == ErrorCode::Guest) continue;
    kinds += fmt::format("{}{} x \"{}\"", kinds.empty() ? "" : ", ", count, describe(code));
  }
  if (kinds.empty()) return std::nullopt;
  u64 lost = 0;
  for (const auto& [cause, bytes] : health.lost_bytes) lost += cause.first != ErrorCode::Guest ? bytes : 0;
  Trouble gaps{Trouble::Kind::Gap, "the trace has gaps: " + kinds};
  if (lost != 0) gaps.cause += fmt::format("; {} of {} bytes were skipped", lost, health.trace_bytes);
  return gaps;
}

std::optional<Trouble> guest_gap_of(const Health& health) {
  const std::set<i32>& pids = health.unsupplied_guests;
  if (pids.empty()) return std::nullopt;
  u64 lost = 0;
  for (const auto& [cause, bytes] : health.lost_bytes) lost += cause.first == ErrorCode::Guest ? bytes : 0;
  return Trouble{
      .kind = Trouble::Kind::Gap,
      .cause =
          fmt::format("the virtual machine{} of pid {} ran code that was not supplied, so {} of {} bytes were skipped",
                      pids.size() == 1 ? "" : "s", fmt::join(pids, ", "), lost, health.trace_bytes),
      .remedy =
          "supply its kernel with --guestkallsyms FILE (kcore beside it), --guestvmlinux FILE or --guestmount DIR, "
          "its processes with perf inject --guest-data, or a KVM test's code with --guest-code",
      .binary = std::string(kUnsuppliedGuest)};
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
