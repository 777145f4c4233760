// The latest samples, which wait for a flight recorder's trigger.
#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode::recorder {

class SampleBacklog {
 public:
  /// A trigger gets the samples of so many nanoseconds before it.
  explicit SampleBacklog(u64 window) : window_(window) {}

  u64 latest_time() const { return latest_; }

  /// Samples come ring by ring, so they are only roughly in order.
  void add(u64 time, Bytes record) {
    latest_ = std::max(latest_, time);
    samples_.push_back({time, {record.begin(), record.end()}});
    is_sorted_ = false;
  }

  /// Drops what no trigger after the latest sample can want.
  void prune() {
    while (!samples_.empty() && samples_.front().time + window_ < latest_) samples_.pop_front();
  }

  /// Gives `write` each record in the window of a trigger at `time`, and keeps only later ones.
  template <class Write>
  void take_until(u64 time, Write write) {
    if (!is_sorted_) std::ranges::sort(samples_, {}, &Waiting::time);
    is_sorted_ = true;
    for (; !samples_.empty() && samples_.front().time <= time; samples_.pop_front()) {
      if (samples_.front().time + window_ >= time) write(Bytes(samples_.front().record));
    }
  }

 private:
  struct Waiting {
    u64 time = 0;
    std::vector<u8> record;
  };

  u64 window_;
  u64 latest_ = 0;
  std::deque<Waiting> samples_;
  bool is_sorted_ = true;
};

}  // namespace ptdecode::recorder
