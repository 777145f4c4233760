// Every call of a trace: as the events of entering and leaving functions, or as one record for each call.
//
//   CallEvents events(Trace::open("perf.data"));
//   for (const CallEvent& event : events) {
//     if (event.kind == CallEvent::Kind::Enter) std::cout << event.depth << ' ' << event.function << '\n';
//   }
//
// Times are nanoseconds or, if the trace has no timestamps, the thread's instructions. They are those of `calls`.
// Lifetime, threads and failures are as for Samples. A reader also fails if the recording has no trace that shows
// calls.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "ptdecode/batch_iterator.h"
#include "ptdecode/filter.h"
#include "ptdecode/text.h"
#include "ptdecode/trace.h"

namespace ptdecode {

struct CallReaderOptions {
  DecodeOptions decode{};
  Filter filter{};
  bool inlines = false;  ///< inlined functions are entered and left too
};

/// Each Enter has one Leave, and those of one stack nest. A function that is entered while the filters do not pass has
/// neither.
struct CallEvent {
  enum class Kind : std::uint8_t { Enter, Leave };

  /// More may be added.
  enum Flag : std::uint8_t {
    kTailCall = 1 << 0,  ///< it was entered by a jump
    kInlined = 1 << 1,
    kUnseen = 1 << 2,  ///< Enter: it was found to be running already. Leave: not all of the call was seen.
    kAbsence = 1 << 3  ///< no function, but [untraced], [off cpu] or [lost trace]
  };

  Kind kind = Kind::Enter;
  std::uint8_t flags = 0;
  int cpu = -1;  ///< these three are -1 if unknown
  int pid = -1;
  int tid = -1;
  std::uint32_t stack = 0;  ///< tells threads and their coroutines apart; it is used again once all was left
  std::uint32_t depth = 0;  ///< from 1, as far as the stack is known
  std::uint64_t time = 0;
  std::uint64_t instructions = 0;  ///< of the thread so far
  std::string_view function = "";  ///< both are valid as long as the reader, and followed by a NUL
  std::string_view binary = "";
};

/// One pass over the events. Each thread's come in order, and the threads' about in order of time.
class PTDECODE_API CallEvents {
 public:
  explicit CallEvents(const Trace& trace, const CallReaderOptions& options = {});
  CallEvents(CallEvents&& other) noexcept;
  CallEvents& operator=(CallEvents&& other) noexcept;
  ~CallEvents();

  /// The next events, valid until the next call; none at the end.
  std::span<const CallEvent> next_batch();

  /// Starts with the next batch.
  BatchIterator<CallEvents, CallEvent> begin() { return BatchIterator<CallEvents, CallEvent>(*this); }
  static std::default_sentinel_t end() { return {}; }

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// A call whose start was seen.
struct CallRecord {
  std::uint64_t serial = 0;  ///< from 1, in the order in which the reader met the calls
  std::uint64_t parent = 0;  ///< the serial of the nearest caller that has a record, or 0
  std::uint64_t number = 0;  ///< the N of its id: FUNCTION#N or, if it is inlined, FUNCTION#iN
  std::uint64_t start = 0;
  std::uint64_t duration = 0;
  std::uint64_t self = 0;
  std::uint64_t untraced = 0;  ///< these three are parts of `duration`, at any depth: see UnseenTime
  std::uint64_t off_cpu = 0;
  std::uint64_t lost = 0;
  std::uint64_t instructions = 0;  ///< with its callees
  std::uint32_t function = 0;      ///< for CallRecords::function_name and binary_name
  int cpu = -1;                    ///< at its start
  int pid = -1;
  int tid = -1;
  bool whole = false;  ///< if not, the trace or the filters ended first, and the figures are of the part before
  bool inlined = false;
};

/// One pass over the calls, by rising serial, except that a long call comes when it has ended.
class PTDECODE_API CallRecords {
 public:
  explicit CallRecords(const Trace& trace, const CallReaderOptions& options = {});
  CallRecords(CallRecords&& other) noexcept;
  CallRecords& operator=(CallRecords&& other) noexcept;
  ~CallRecords();

  /// The next records, valid until the next call; none at the end.
  std::span<const CallRecord> next_batch();

  /// For a record's `function`; valid as long as the reader. Both throw std::out_of_range for any other number.
  std::string_view function_name(std::uint32_t function) const;
  std::string_view binary_name(std::uint32_t function) const;

  /// Starts with the next batch.
  BatchIterator<CallRecords, CallRecord> begin() { return BatchIterator<CallRecords, CallRecord>(*this); }
  static std::default_sentinel_t end() { return {}; }

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// An SQLite database of the calls, threads, events and errors; docs/sql.md has its tables. It is built in $TMPDIR, and
/// then passed to the sink. Thread-safe.
PTDECODE_API void write_sqlite(const Trace& trace, const CallReaderOptions& options, const TextSink& sink);

}  // namespace ptdecode
