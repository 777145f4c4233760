// The places that `history` and `gdb` look back from.
#pragma once

#include "ptdecode/cursor.h"
#include "ptdecode/filter.h"
#include "session/session.h"

namespace ptdecode {

struct ThreadStop {
  bool is_killed() const {
    return at_end && (thread.end == CursorThread::End::Interrupted || thread.end == CursorThread::End::Raised);
  }

  CursorThread thread;
  u64 position = 0;  ///< of the last instruction before it
  u64 time = 0;
  bool at_end = false;  ///< what a traced kernel ran to end the thread does not count
};

/// The end of the call if there is one. Otherwise each chosen thread's place at the time, or its end. Those that were
/// killed come first, and then the latest. Throws CannotAnswer if there is none, unless decoding was cancelled.
std::vector<ThreadStop> find_stops(Session& session, Cursor& cursor, const DecodeOptions& decode, const Filter& filter,
                                   std::optional<u64> time);

}  // namespace ptdecode
