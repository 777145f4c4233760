// Observers whose work can be spread over the workers.
//
// A worker follows a slice of a thread without knowing the stack below. It starts from a *floor*: the frames that the
// first instruction must be in. Whenever a rule needs more, as when the floor returns, the worker ends a *piece*,
// leaves that branch to the merging thread, and goes on from a new floor. All calls that began and ended within a piece
// are summed up by then, so the merging thread handles only the few that cross a piece's ends.
//
//     branches   call return call call return return | return | call return call ...
//                [-------------- piece --------------]   ^      [----- piece -----
//                                              the floor returns
#pragma once

#include <memory>

#include "analysis/stacks/stack.h"

namespace ptdecode {

/// What a Summariser has summed up of the pieces of one flow.
class PieceSums {
 public:
  virtual ~PieceSums() = default;
};

/// A worker's observer. It is told nothing of a floor's frames entering or leaving, nor of the frames that are open at
/// the end of a piece leaving.
class Summariser : public StackObserver {
 public:
  /// Empties `sums`, or makes it if it is null, to hold the pieces that follow. They are numbered from 0.
  virtual void begin_flow(std::unique_ptr<PieceSums>& sums) = 0;

  /// The stack is just the floor.
  virtual void begin_piece(const Stack& /*stack*/) {}

  /// The pieces of a slice are absorbed all or not at all, so their sums may wait for the `last_of_slice`.
  virtual void end_piece(const Stack& stack, size_t floor, bool last_of_slice) = 0;
};

/// It only adds things up, so it needs neither each call nor their order.
class SummingObserver : public StackObserver {
 public:
  virtual std::unique_ptr<Summariser> make_summariser() const = 0;

  /// Adds a piece whose floor is the top of `stack`.
  virtual void absorb(const Stack& stack, const PieceSums& sums, u32 piece) = 0;

  /// The stack is now as at the end of that piece. It got its frames past `floor` without `enter`.
  virtual void catch_up(const Stack& /*stack*/, size_t /*floor*/) {}
};

}  // namespace ptdecode
