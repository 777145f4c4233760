#include "analysis/cursor/stops.h"

#include <algorithm>

#include "analysis/common/sample_filter.h"
#include "analysis/readers/seek.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode {

std::vector<ThreadStop> find_stops(Session& session, Cursor& cursor, const DecodeOptions& decode, const Filter& filter,
                                   std::optional<u64> time) {
  if (time && decode.call) throw BadOption("a place is either a time or a call");
  if (time) require_time(session.traits({}));
  const SampleFilter chosen(session, {filter.pids, filter.tids, filter.comms});
  std::vector<ThreadStop> stops;
  bool any_chosen = false;
  for (const CursorThread& thread : cursor.threads()) {
    if (!chosen.passes_task({thread.pid, thread.tid, thread.comm.c_str()})) continue;
    any_chosen = true;
    bool found = false;
    if (const std::optional<CallExtent>& call = decode.call) {
      found =
          thread.id == call->thread && cursor.seek(thread.id, call->first + std::max<u64>(call->instructions, 1) - 1);
    } else if (time && (thread.last_time > *time || thread.exit_time > *time)) {
      found = cursor.seek_time(thread.id, *time);
    } else {
      const bool left_user_space = thread.end != CursorThread::End::Unknown && thread.user_end != 0;
      stops.push_back({thread, (left_user_space ? thread.user_end : thread.instructions) - 1, thread.last_time, true});
    }
    if (found) stops.push_back({thread, cursor.place().position, cursor.place().time});
  }
  if (stops.empty() && !is_cancelled(decode)) {
    throw CannotAnswer(time && (any_chosen || cursor.threads().empty())
                           ? "no instruction is known to have run by that time"
                       : cursor.threads().empty() ? "the trace has no instruction that can be decoded"
                                                  : "no such thread ran an instruction that can be decoded");
  }
  // The idle threads come last.
  const auto rank = [](const ThreadStop& stop) { return std::tuple(stop.is_killed(), stop.thread.tid > 0, stop.time); };
  std::ranges::stable_sort(stops, std::greater(), rank);
  return stops;
}

}  // namespace ptdecode
