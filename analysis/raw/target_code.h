#pragma once

#include <set>

#include "decoder/etm/unit.h"
#include "decoder/warm/warm_decoder.h"
#include "ptdecode/raw.h"
#include "session/formats/pt_info.h"
#include "session/session.h"

namespace ptdecode::raw {

/// The code that a RawDecoder's target has until some of it changes, and the blocks that have been found in it.
class TargetCode final : private Context {
 public:
  using FlowVisitor = std::function<void(const std::shared_ptr<const Flow>&)>;

  /// `legs` must outlive it.
  TargetCode(const RawTrace& raw, const OpenOptions& options, pt::LegTable& legs);

  Blocks blocks() const { return builder_.blocks(); }

  /// Whether anything has been read, or tried in vain, that lies in [first, last].
  bool depends_on(u64 first, u64 last) const;

  /// Throws BadInput if a mapping has no code.
  void require_files() const;

  /// Passes the flows of a buffer, in order. Each is valid during the call. Returns whether it skipped trace at the
  /// start without a mark that says so.
  bool decode(Bytes trace, const FlowVisitor& visit);

  /// The same, but in no order and partly by legs, where the format allows.
  bool decode(Bytes trace, pt::WarmDecoder::Consumer& consumer);

  /// 0 if the trace has no time.
  u64 nanoseconds(u64 tick) const { return !pt_ ? tick : pt_->timed ? pt_->conversion.to_ns(tick) : 0; }

 private:
  Scope scope(i32 /*pid*/, i32 /*tid*/, u64 /*tick*/) const override { return {task_}; }
  const Mapping* find(SpaceId /*space*/, u64 address) const override;
  std::span<const Switch> switches() const override { return {&kOnlySwitch, 1}; }

  OpenOptions watching(OpenOptions options);
  bool decode_etm(Bytes trace, const FlowVisitor& visit);
  void decode_chunks(const ChunkDecoder& decoder, const FlowVisitor& visit);

  static constexpr Switch kOnlySwitch{0, 1, 1};

  RawTrace raw_;
  std::set<u64> asked_pages_;  ///< by number: those of memory that `read_code` was asked for
  Trace trace_;                ///< a recording without trace, for its mappings
  Task task_;
  FlowBuilder builder_;
  std::shared_ptr<Flow> flow_ = std::make_shared<Flow>();
  std::optional<PtInfo> pt_;
  std::optional<pt::WarmDecoder> warm_;  ///< with `pt_`
  etm::Unit unit_;                       ///< without it
};

}  // namespace ptdecode::raw
