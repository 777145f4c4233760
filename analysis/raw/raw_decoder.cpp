#include "ptdecode/raw_decoder.h"

#include "analysis/raw/edge_tallies.h"
#include "analysis/raw/target_code.h"
#include "analysis/readers/block_runs.h"
#include "auxtrace/merge/flow_reader.h"

namespace ptdecode {
namespace {

RawGap gap_of(const Mark& error) {
  using enum RawGap::Cause;
  const auto gap = [&](RawGap::Cause cause) { return RawGap{cause, error.ip, error.addr}; };
  switch (static_cast<ErrorCode>(error.payload)) {
    case ErrorCode::NoInstruction: return gap(NoCode);
    case ErrorCode::Mismatch:
    case ErrorCode::EndlessLoop: return gap(Mismatch);
    // Where the walk stood when these were met says nothing about them.
    case ErrorCode::Overflow: return {Overflow, 0, error.addr};
    case ErrorCode::LostData: return {NoSync, 0, error.addr};
    default: return {BadPacket, 0, error.addr};
  }
}

/// Adds a flow's instructions and gaps to `outcome`, and passes each step that has edges to `visit`.
template <class Visit>
void read_flow(const std::shared_ptr<const Flow>& flow, Blocks blocks, RawOutcome& outcome, Visit&& visit) {
  outcome.instructions += flow->marks.back().instructions;
  FlowReader reader(blocks, 0, -1);
  for (reader.open(flow); reader.advance();) {
    const Step& step = reader.step();
    if (step.kind == Step::Kind::Edges) {
      if (step.stretch.begin != step.stretch.end) visit(step);
    } else if (step.mark->kind == MarkKind::Error) {
      outcome.gaps.push_back(gap_of(*step.mark));
    }
  }
}

void add_skipped_start(RawOutcome& outcome) {
  const RawGap start{RawGap::Cause::NoSync};
  if (outcome.gaps.empty() || outcome.gaps.front() != start) outcome.gaps.insert(outcome.gaps.begin(), start);
}

template <class Tally>
class BranchSummer final : private pt::WarmDecoder::Consumer {
 public:
  BranchSummer(raw::TargetCode& code, Tally& tally) : code_(code), tally_(tally) {}

  RawOutcome sum(Bytes trace) && {
    if (code_.decode(trace, *this)) add_skipped_start(outcome_);
    return std::move(outcome_);
  }

 private:
  void take_legs(pt::LegTable& table) override {
    table.drain([&](const pt::Leg& leg) {
      outcome_.instructions += leg.hits * leg.instructions;
      tally_.add(table, leg);
    });
  }

  void take_flow(const std::shared_ptr<const Flow>& flow) override {
    read_flow(flow, code_.blocks(), outcome_, [&](const Step& step) { take_edges(step); });
  }

  void take_edges(const Step& step) {
    const Blocks blocks = code_.blocks();
    const Layout::Bases bases = step.stretch.layout->bases();
    const auto address_of = [&](const Block& block) { return bases[block.image] + block.offset; };
    const Edge* const last = step.stretch.end - 1;
    for (const Edge* edge = step.stretch.begin; edge != last; ++edge) {
      const Block& block = blocks[*edge];
      if (flags_of(block.kind) != 0) tally_.add({address_of(block) + block.last(), address_of(blocks[edge[1]])});
    }

    const Block& block = blocks[*last];
    const BranchOutcome outcome = step.outcome(blocks, last);
    const bool may_fall_through = block.kind == BranchKind::Conditional || block.isa() > Isa::A64;
    if (outcome.taken) {
      tally_.add({outcome.from, outcome.to});
    } else if (may_fall_through && flags_of(block.kind) != 0) {
      tally_.add({outcome.from, address_of(block) + block.size});
    }
  }

  raw::TargetCode& code_;
  Tally& tally_;
  RawOutcome outcome_;
};

/// Holds a decoder for one call.
class DecoderClaim {
 public:
  explicit DecoderClaim(std::atomic<bool>& busy) : busy_(busy) {
    if (busy.exchange(true, std::memory_order_acquire)) throw std::logic_error("the raw decoder is already in use");
  }
  ~DecoderClaim() { busy_.store(false, std::memory_order_release); }
  DecoderClaim(const DecoderClaim&) = delete;
  DecoderClaim& operator=(const DecoderClaim&) = delete;

 private:
  std::atomic<bool>& busy_;
};

}  // namespace

struct RawDecoder::Impl {
  /// Blocks are linked to each other and cannot be dropped one by one, so after a change all are found anew, as they
  /// are needed. Legs can be, and those that are kept need no blocks.
  raw::TargetCode& current_code() {
    if (code) return *code;
    auto opened = std::make_unique<raw::TargetCode>(raw, options, legs);
    if (!options.read_code) opened->require_files();
    return *(code = std::move(opened));
  }

  RawTrace raw;
  OpenOptions options;
  pt::LegTable legs{};
  std::unique_ptr<raw::TargetCode> code{};
  std::vector<BasicBlock> blocks{};
  std::atomic<bool> busy = false;
};

RawDecoder::RawDecoder(const RawTrace& raw, const OpenOptions& options) : impl_(new Impl{raw, options}) {
  impl_->current_code();
}

RawDecoder::RawDecoder(RawDecoder&& other) noexcept = default;
RawDecoder& RawDecoder::operator=(RawDecoder&& other) noexcept = default;
RawDecoder::~RawDecoder() = default;

RawOutcome RawDecoder::flow(std::span<const std::byte> trace, const RunVisitor& visit) {
  const DecoderClaim claim(impl_->busy);
  raw::TargetCode& code = impl_->current_code();
  RawOutcome outcome;
  size_t gaps_told = 0;
  const auto take_run = [&](const Step& step) {
    auto [run, edges] = run_of(step, code.blocks());
    run.time = code.nanoseconds(step.time);
    run.after_gap = std::exchange(gaps_told, outcome.gaps.size()) != outcome.gaps.size();
    visit(run, expand_run(run, edges, code.blocks(), impl_->blocks));
  };
  const auto take_flow = [&](const auto& flow) { read_flow(flow, code.blocks(), outcome, take_run); };
  if (code.decode(bytes_of(trace), take_flow)) add_skipped_start(outcome);
  return outcome;
}

RawOutcome RawDecoder::edges(std::span<const std::byte> trace, std::vector<RawEdge>& edges) {
  const DecoderClaim claim(impl_->busy);
  raw::ExactTally tally(edges);
  RawOutcome outcome = BranchSummer(impl_->current_code(), tally).sum(bytes_of(trace));
  tally.finish();
  return outcome;
}

RawOutcome RawDecoder::bitmap(std::span<const std::byte> trace, std::span<std::uint8_t> bitmap) {
  if (bitmap.empty() || bitmap.size() > u64{1} << 32) throw BadOption("a bitmap must have from 1 to 2^32 bytes");
  const DecoderClaim claim(impl_->busy);
  raw::BitmapTally tally(bitmap);
  return BranchSummer(impl_->current_code(), tally).sum(bytes_of(trace));
}

void RawDecoder::invalidate(std::uint64_t address, std::uint64_t size) {
  const DecoderClaim claim(impl_->busy);
  if (size == 0) return;
  const u64 last = address + std::min(size - 1, kNever - address);
  impl_->legs.forget(address, last);
  if (impl_->code && impl_->code->depends_on(address, last)) impl_->code.reset();
}

}  // namespace ptdecode
