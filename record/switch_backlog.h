// Keeps a flight recorder's file from growing with each context switch.
#pragma once

#include <deque>
#include <string>

#include "decoder/bytes.h"

namespace ptdecode::recorder {

/// The switch and AUX records of one ring since its last snapshot. It forgets those whose trace has been overwritten,
/// which it learns from the head that each AUX record gives.
class SwitchBacklog {
 public:
  explicit SwitchBacklog(u64 ring_size) : ring_size_(ring_size) {}

  static bool takes(u32 record_type);

  void add(Bytes record);

  /// Of the records that it holds. It has no bound: a trace of a whole cpu sends no AUX record until it is stopped.
  size_t size() const { return records_.size(); }

  /// Empties it.
  std::string take();

 private:
  /// An AUX record.
  struct Milestone {
    u64 traced = 0;  ///< at least so many bytes of trace came before it
    size_t end = 0;  ///< of the record, in `records_` and the bytes that were dropped from that
  };

  void drop_until(size_t end);

  u64 ring_size_;
  u64 head_ = 0;
  u64 traced_ = 0;
  std::deque<char> records_;
  size_t dropped_ = 0;
  std::deque<Milestone> milestones_;
  std::string last_dropped_switch_;  ///< it tells whose the oldest trace is
};

}  // namespace ptdecode::recorder
