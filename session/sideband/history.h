#pragma once

#include <algorithm>
#include <vector>

#include "session/sideband/timeline.h"

namespace ptdecode {

/// The values that something had, by moment.
template <class T>
class History {
 public:
  /// Moments must not fall.
  void set(Moment from, const T& value) {
    if (!versions_.empty() && versions_.back().from == from) versions_.pop_back();
    if (!(latest() == value)) versions_.push_back({from, value});
  }

  T latest() const { return versions_.empty() ? T{} : versions_.back().value; }

  Moment last_change() const { return versions_.empty() ? 0 : versions_.back().from; }

  /// Lowers `until` to the moment of the next change. Before the first, the value is T{}.
  T at(Moment moment, Moment& until) const {
    const auto next = std::partition_point(versions_.begin(), versions_.end(),
                                           [&](const Version& version) { return version.from <= moment; });
    if (next != versions_.end()) until = std::min(until, next->from);
    return next == versions_.begin() ? T{} : std::prev(next)->value;
  }

 private:
  struct Version {
    Moment from;
    T value;
  };

  std::vector<Version> versions_;
};

}  // namespace ptdecode
