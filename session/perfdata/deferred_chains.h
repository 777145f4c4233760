// Call chains that come in two parts. With `perf record --call-graph fp,defer`, a sample taken in the kernel ends its
// chain with a cookie. The user frames follow in a record with that cookie, when the thread returns to user space.
// One such record serves all samples of one visit to the kernel.
#pragma once

#include <optional>
#include <vector>

#include "session/perfdata/perf_data.h"
#include "session/perfdata/record_store.h"
#include "session/perfdata/recorded_events.h"

namespace ptdecode {

class DeferredChains {
 public:
  /// The cookie with which a sample's chain ends, if it does.
  static std::optional<u64> cookie_of(Bytes chain);

  /// Finds the records with user frames. Call it again when the records are renumbered.
  void index(const RecordStore& records, const RecordedEvents& events);

  /// The number of the record that has the user frames of this sample.
  std::optional<size_t> find(const RecordStore& records, u64 cookie, const Record& sample) const;

  /// Replaces a cookie by the user frames or, if those were not recorded, by nothing.
  void merge(const RecordStore& records, const Record& sample, SampleFields& fields) const;

 private:
  struct Entry {
    u64 cookie;
    i32 tid;
    u32 record;

    auto operator<=>(const Entry&) const = default;
  };

  std::vector<Entry> entries_;  ///< sorted
};

}  // namespace ptdecode
