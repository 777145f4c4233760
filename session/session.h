// An open recording with everything that decoding it shares.
#pragma once

#include <map>
#include <mutex>

#include "ptdecode/trace.h"
#include "session/binaries/binaries.h"
#include "session/formats/trace_format.h"
#include "session/perfdata/perf_data.h"

namespace ptdecode {

/// How well a decode went.
struct Health {
  u64 trace_bytes = 0;
  std::map<ErrorCode, u64> errors;                              ///< how many of each
  std::map<std::pair<ErrorCode, const Code*>, u64> lost_bytes;  ///< by cause and binary, which may be null
};

/// Thread-safe.
class Session {
 public:
  Session(std::unique_ptr<PerfData> data, SearchPaths paths);

  const PerfData& data() const { return *data_; }
  const std::string& path() const { return path_; }  ///< as it was given; empty for a recording in memory
  Binaries& binaries() { return binaries_; }
  const Timeline& timeline() const { return timeline_; }
  BlockCache& blocks() { return blocks_; }

  /// Null if the recording has no trace that can be decoded.
  const TraceFormat* format() const { return format_.get(); }
  TraceTraits traits(const Itrace& itrace) const { return format_ ? format_->traits(itrace) : TraceTraits{}; }

  /// Adds a line for the user, unless it is there already.
  void warn(const std::string& line);
  std::vector<std::string> warnings() const;

 private:
  std::unique_ptr<PerfData> data_;
  std::string path_;
  Binaries binaries_;
  Timeline timeline_;
  BlockCache blocks_;
  std::unique_ptr<TraceFormat> format_;
  mutable std::mutex mutex_;
  std::vector<std::string> warnings_;
};

Session& session_of(const Trace& trace);

}  // namespace ptdecode
