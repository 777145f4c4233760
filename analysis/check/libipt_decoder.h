#pragma once

#include <intel-pt.h>

#include <deque>
#include <memory>
#include <string>

#include "decoder/flow/context.h"
#include "decoder/flow/stream.h"

namespace ptdecode {

/// libipt's instruction decoder on one queue. libipt wants its trace in one piece, so this holds a window of it.
class LibiptDecoder {
 public:
  struct Instruction {
    int error = pte_ok;  ///< a pt_error_code; if it is set, there is no instruction
    u64 address = 0;
    bool in_doubt = false;  ///< libipt returned here by an entry of its return stack that the processor had dropped
  };

  /// `cpuid` is perf's, such as "GenuineIntel,6,85,4"; it selects the errata.
  LibiptDecoder(const Stream& stream, const Context& context, const std::string& cpuid);

  /// The position of the first PSB at or after `position`, or the stream's size.
  u64 find_psb(u64 position) const;

  /// Starts anew at the PSB at `position`.
  void sync(u64 position);

  /// Whether decoding can go on through the PSB at `position`, up to the next, without `sync`.
  bool reaches_past(u64 position) const { return position < last_psb_; }

  /// Reads code from `space`. An overflow is an error too. After an error, call `sync`.
  Instruction next(SpaceId space);

  /// How far it has read, which is a little ahead of its instructions.
  u64 position() const;

 private:
  static int read_code(u8* into, size_t size, const pt_asid* asid, u64 address, void* client);
  size_t copy_code(u64 address, std::span<u8> into);
  bool calls_retpoline(u64 address, Bytes code);
  bool follow_returns(const pt_insn& instruction);
  void load_window(u64 position);

  /// An entry of libipt's return stack.
  struct Call {
    u64 return_address = 0;
    bool dropped = false;  ///< a return went elsewhere, at which the processor pops its stack and libipt does not
  };

  const Stream& stream_;
  const Context& context_;
  pt_config config_{};
  std::vector<u8> window_;
  u64 window_start_ = 0;
  u64 last_psb_ = 0;  ///< in the window; or where the window ends, if the trace breaks there
  std::unique_ptr<pt_insn_decoder, decltype(&pt_insn_free_decoder)> decoder_{nullptr, pt_insn_free_decoder};
  std::deque<Call> calls_;
  bool after_return_ = false;
  int status_ = 0;
  SpaceId space_ = 0;
  const Mapping* mapping_ = nullptr;  ///< the last that was read in `space_`
};

}  // namespace ptdecode
