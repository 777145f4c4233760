// CoreSight frames as a sink or a debug probe holds them, outside a recording.
#pragma once

#include "decoder/etm/frames.h"

namespace ptdecode {

/// The bytes of one trace source.
struct SourceTrace {
  std::vector<u8> bytes;
  std::vector<u64> breaks;  ///< the places in them, rising, before which some are missing
  u64 skipped_bytes = 0;    ///< of the frames, whose source cannot be told
};

class FormattedTrace {
 public:
  /// `bytes` must outlive it. They are whole frames, as in memory, or a capture of a trace port: that starts anywhere,
  /// and has synchronization packets between and within its frames.
  explicit FormattedTrace(Bytes bytes);
  FormattedTrace(const FormattedTrace&) = delete;
  FormattedTrace& operator=(const FormattedTrace&) = delete;

  /// Those that have trace, rising.
  std::vector<u8> ids() const;
  SourceTrace of_source(u8 id) const;

 private:
  void take_port_capture(Bytes capture);
  void skip(Bytes bytes);

  std::vector<u8> port_frames_;
  MemorySource source_{{}};
  etm::FrameStore frames_{source_};
  u64 skipped_bytes_ = 0;
};

/// Arm's DSTREAM probe ends each block of a capture with its own status. This is the capture without those.
std::vector<u8> without_dstream_footers(Bytes capture);

}  // namespace ptdecode
