#pragma once

#include <map>

#include "analysis/common/sample_filter.h"
#include "ptdecode/cursor.h"

namespace ptdecode {

/// Reads those instructions of a thread that two runs should have in common, by places that do not depend on the run.
class ComparedCode {
 public:
  /// Numbers binaries alike for both runs.
  using Units = std::map<std::string, u32>;

  enum class State : u8 { Running, Ended, Lost };

  /// If `function` is not empty, only its calls count. It keeps references to all.
  ComparedCode(Session& session, Cursor& cursor, const SampleFilter& filter, const std::string& function, Units& units);

  void start(const CursorThread& thread);

  State state() const { return state_; }

  // While it is Running: the next instruction, and how many follow it in a row.
  std::pair<u32, u64> place() const { return {unit_, address_ + shift_}; }
  unsigned count() const { return std::popcount(starts_); }
  u64 address() const { return address_; }
  AddressSpace space() const { return cursor_.place().space; }

  /// At most `count`.
  void skip(unsigned instructions);

  /// Of the last instruction that was skipped.
  u64 last_position() const { return last_position_; }

 private:
  void find_block(bool has_block);
  bool counts(const CursorPlace& place);
  void locate(const CursorPlace& place);

  Cursor& cursor_;
  const SampleFilter& filter_;
  const std::string& function_;
  Units& units_;
  Symbolizer symbolizer_;
  u64 kernel_start_;

  State state_ = State::Ended;
  u32 call_depth_ = 0;   ///< of the function's outermost call; 0 outside it
  u64 system_call_ = 0;  ///< its address, if that was the last instruction in user space
  u64 last_position_ = 0;

  // The rest of the cursor's block.
  u64 address_ = 0;
  u64 starts_ = 0;
  const Mapping* mapping_ = nullptr;  ///< for which the next two hold
  u32 unit_ = 0;
  u64 shift_ = 0;  ///< from addresses to offsets in the unit
};

}  // namespace ptdecode
