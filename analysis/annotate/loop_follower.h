#pragma once

#include "analysis/annotate/loop_map.h"

namespace ptdecode::annotating {

/// What happens to the visits that a thread has open. They nest as its calls do, so recursion needs no call stack.
struct LoopEvent {
  enum class Kind : u8 {
    Enter,
    Trips,
    Leave,
    Unwind,  ///< some of the open visits may end without a Leave
    Lose,    ///< none of the open visits will be seen whole
  };

  Kind kind = Kind::Lose;
  LoopId loop = kNoLoop;
  u64 trips = 0;
};

/// So many visits of a loop, each with so many trips.
struct FinishedVisits {
  LoopId loop;
  u64 trips;
  u64 count;
};

/// One worker's part in counting trips. It is given consecutive passages of a thread, and knows nothing of those before
/// them. It sums up the visits that begin and end among them, and leaves events for the rest.
class LoopFollower {
 public:
  /// Keeps references to its arguments.
  LoopFollower(Session& session, const LoopMap& map);

  void follow(const Passage& passage);

  /// Code ran that is not followed.
  void lose();

  /// Appends the events so far. The next passage need not follow.
  void take_events(std::vector<LoopEvent>& events);

  /// Of all passages since the last call.
  std::vector<FinishedVisits> take_finished();

 private:
  using Spot = LoopMap::Spot;

  /// A step of the short program that an edge runs.
  struct Action {
    enum class Kind : u8 { End, Enter, Trip, Leave, Unwind, Lose, Jump, Call };

    Kind kind = Kind::End;
    LoopId loop = kNoLoop;
    const Spot* from = nullptr;  ///< Jump: the branch, which is indirect, as that of a Call is
  };

  struct Visit {
    LoopId loop;
    u64 trips;
  };

  static constexpr u32 kUnknown = 0;  ///< in `programs_`
  static constexpr u32 kNothing = 1;
  static constexpr u64 kFewTrips = 64;

  u32 program_of(Edge edge, bool taken);
  u32 compile(Edge edge, bool taken);
  template <class Do>
  void move(const Spot* from, const Spot* to, const Do& act) const;
  template <class FindTarget>
  void run(u32 program, const FindTarget& find_target);
  void act(Action::Kind kind, LoopId loop);
  const Spot* start_of(Edge edge);
  void finish(const Visit& visit);
  void defer(const LoopEvent& event);
  void defer_open_visits();

  Session& session_;
  const LoopMap& map_;
  Blocks blocks_;
  std::vector<u32> programs_;  ///< by block index and whether the branch is taken: the first action
  std::vector<Action> actions_{2};
  std::vector<std::optional<const Spot*>> starts_;  ///< by block index

  std::vector<Visit> open_;  ///< those whose start it has seen, innermost last
  std::vector<LoopEvent> events_;
  std::vector<u64> short_visits_;         ///< by loop and trips, below kFewTrips
  std::vector<FinishedVisits> finished_;  ///< the others, and a blank for each of those that is not 0
};

}  // namespace ptdecode::annotating
