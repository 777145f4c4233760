// An open recording with everything that decoding it shares.
#pragma once

#include <mutex>

#include "ptdecode/trace.h"
#include "session/binaries/binaries.h"
#include "session/formats/trace_format.h"
#include "session/health.h"
#include "session/perfdata/perf_data.h"

namespace ptdecode {

/// Thread-safe.
class Session {
 public:
  Session(std::unique_ptr<PerfData> data, SearchPaths paths);

  const PerfData& data() const { return *data_; }
  const SearchPaths& search_paths() const { return paths_; }
  const std::string& path() const { return paths_.recording; }  ///< as it was given; empty for a recording in memory
  Binaries& binaries() { return binaries_; }
  const Timeline& timeline() const { return timeline_; }
  BlockCache& blocks() { return blocks_; }

  /// Null if the recording has no trace that can be decoded.
  const TraceFormat* format() const { return format_.get(); }
  TraceTraits traits(const Itrace& itrace) const { return format_ ? format_->traits(itrace) : TraceTraits{}; }

  /// Tells the user of it, unless that has been done already. A bare line is a Trouble::Kind::Note.
  void warn(const Trouble& trouble);
  void warn(const std::string& line) { warn(Trouble{Trouble::Kind::Note, line}); }

  /// Those of opening, of every decode so far, and of the binaries.
  std::vector<Trouble> troubles() const;
  std::vector<std::string> warnings() const { return lines_of(troubles()); }

  /// The checkpoints that all cursors share, whose type a layer above defines. The first call makes them.
  const std::shared_ptr<void>& checkpoints(const std::function<std::shared_ptr<void>()>& make) {
    std::call_once(checkpoints_made_, [&] { checkpoints_ = make(); });
    return checkpoints_;
  }

 private:
  void open_format();

  std::unique_ptr<PerfData> data_;
  SearchPaths paths_;
  Binaries binaries_;
  Timeline timeline_;
  BlockCache blocks_;
  std::unique_ptr<TraceFormat> format_;
  mutable std::mutex mutex_;
  std::vector<Trouble> troubles_;
  std::once_flag checkpoints_made_;
  std::shared_ptr<void> checkpoints_;
};

Session& session_of(const Trace& trace);

}  // namespace ptdecode
