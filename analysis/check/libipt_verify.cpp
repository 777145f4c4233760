#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/check/instruction_reader.h"
#include "analysis/check/libipt_decoder.h"
#include "analysis/check/verify.h"
#include "session/formats/pt_format.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode {
namespace {

using Disagreement = CheckResult::Disagreement;

/// Instructions, by what became of them.
struct Outcomes {
  u64 agreed = 0;
  u64 after_errors = 0;
  u64 after_unknown_packets = 0;
  u64 after_stale_returns = 0;
};

/// Steps libipt along with our flow of one queue. All that libipt takes from the flow is the task whose code to read
/// and, after an error, the PSB at which to meet again: decoders are free in how they recover before that.
class LibiptComparer {
 public:
  LibiptComparer(Session& session, const Queue& queue, const PtFormat::QueueParts& parts, bool truncated,
                 Outcomes& outcomes)
      : stream_(parts.stream),
        ours_(session.blocks(), *queue.decoder),
        theirs_(parts.stream, *parts.context, session.data().features().cpuid),
        outcomes_(outcomes),
        truncated_(truncated) {}

  std::optional<Disagreement> run() {
    while (!found_ && ours_.advance()) {
      const Mark* mark = ours_.mark();
      if (mark == nullptr) {
        on_instruction();
      } else if (mark->kind == MarkKind::Psb) {
        on_psb(*mark);
      } else if (mark->kind == MarkKind::Error) {
        on_error(static_cast<ErrorCode>(mark->payload));
      } else if (mark->kind == MarkKind::Gap) {
        on_end();
      }
    }
    if (!found_) on_end();
    return found_;
  }

 private:
  /// A mark's offset counts padding, and the first after a break repeats the one before.
  u64 position_of(const Mark& psb) {
    if (std::exchange(psb_payload_, psb.payload) == psb.payload) return theirs_.find_psb(after_psb_);
    const auto shown = [](const Extent& extent) { return extent.position + extent.padding_before; };
    const auto after = std::ranges::upper_bound(stream_.extents(), psb.payload, {}, shown);
    return psb.payload - (after == stream_.extents().begin() ? 0 : after[-1].padding_before);
  }

  Disagreement here(std::optional<u64> ours, std::optional<u64> theirs, std::string detail = {}) const {
    return {0, -1, ours_.task().tid, theirs_.position(), ours, theirs, std::move(detail)};
  }

  void on_instruction() {
    if (together_) {
      const LibiptDecoder::Instruction theirs = theirs_.next(ours_.task().space);
      if (theirs.error == pte_ok && theirs.address == ours_.address()) {
        ++outcomes_.agreed;
        return;
      }
      together_ = false;
      if (theirs.error == pte_bad_opc || theirs.error == pte_bad_packet) {
        unverified_ = &outcomes_.after_unknown_packets;
      } else if (theirs.in_doubt) {
        unverified_ = &outcomes_.after_stale_returns;
      } else if (theirs.error == pte_ok) {
        found_ = here(ours_.address(), theirs.address);
      } else if (theirs.error != pte_eos) {
        const char* cause = pt_errstr(static_cast<pt_error_code>(theirs.error));
        their_error_ = here(ours_.address(), std::nullopt, fmt::format("libipt stopped: {}", cause));
      }
    }
    ++*unverified_;
  }

  void on_psb(const Mark& psb) {
    const u64 position = position_of(psb);
    found_ = their_error_;
    // After the kernel dropped trace, a PSB can find tracing off with no packet having ended it. libipt cannot go on.
    if (truncated_ && psb.ip == 0) together_ = false;
    if (!together_ || !theirs_.reaches_past(position)) theirs_.sync(position);
    together_ = true;
    unverified_ = &outcomes_.after_errors;
    after_psb_ = position + kPsbBytes;
  }

  void on_error(ErrorCode code) {
    if (code != ErrorCode::Guest && code != ErrorCode::BrokenPtwrite && code != ErrorCode::EndlessLoop) {
      expect_libipt_to_stop(fmt::format("ptdecode stopped: {}", describe(code)));
    }
    together_ = false;
    their_error_.reset();
  }

  void on_end() {
    found_ = their_error_;
    expect_libipt_to_stop("ptdecode found no more");
    together_ = false;
  }

  /// Decoders notice an error at different instructions, but libipt must not get well past the next PSB.
  void expect_libipt_to_stop(std::string detail) {
    if (!together_) return;
    const u64 bound = theirs_.find_psb(theirs_.find_psb(after_psb_) + kPsbBytes);
    LibiptDecoder::Instruction theirs = theirs_.next(ours_.task().space);
    const Disagreement first = here(std::nullopt, theirs.address, std::move(detail));
    for (u64 idle = 0, last = 0; theirs.error == pte_ok && idle < kMaxIdle; theirs = theirs_.next(ours_.task().space)) {
      const u64 position = theirs_.position();
      idle = std::exchange(last, position) == position ? idle + 1 : 0;
      if (position <= bound) continue;
      found_ = first;
      return;
    }
  }

  static constexpr u64 kPsbBytes = 16;
  static constexpr u64 kMaxIdle = 1 << 20;  ///< instructions without a packet: libipt follows an endless loop for ever

  const Stream& stream_;
  InstructionReader ours_;
  LibiptDecoder theirs_;
  Outcomes& outcomes_;
  bool truncated_;  ///< the kernel says that it dropped trace
  u64 psb_payload_ = 0;
  u64 after_psb_ = 0;
  bool together_ = false;
  u64* unverified_ = &outcomes_.after_errors;  ///< counts the instructions while the decoders are not together
  std::optional<Disagreement> their_error_;    ///< it stands unless we meet an error too before the next PSB
  std::optional<Disagreement> found_;
};

bool has_truncated_trace(const PerfData& data) {
  for (size_t number = 0; number < data.record_count(); ++number) {
    if (data.record_type(number) == PERF_RECORD_AUX && is_truncated_aux(data.record(number))) return true;
  }
  return false;
}

}  // namespace

CheckResult::Verification verify_with_libipt(Session& session, const std::vector<Queue>& queues) {
  CheckResult::Verification result{"libipt"};
  const std::vector<PtFormat::QueueParts> parts = static_cast<const PtFormat*>(session.format())->parts({});
  const bool truncated = has_truncated_trace(session.data());
  Outcomes outcomes;
  for (size_t queue = 0; queue < queues.size() && !result.disagreement; ++queue) {
    result.disagreement = LibiptComparer(session, queues[queue], parts[queue], truncated, outcomes).run();
    if (!result.disagreement) continue;
    result.disagreement->queue = queue;
    result.disagreement->cpu = queues[queue].cpu;
  }
  result.agreed_instructions = outcomes.agreed;
  const auto note = [&](u64 count, const char* after) {
    if (count == 0 || result.disagreement) return;
    result.unverified.push_back(fmt::format("{} instructions between {} and the next sync point", count, after));
  };
  note(outcomes.after_errors, "an error or overflow");
  note(outcomes.after_unknown_packets, "a packet that libipt does not know");
  note(outcomes.after_stale_returns, "a return that libipt pairs with an abandoned call");
  return result;
}

}  // namespace ptdecode
