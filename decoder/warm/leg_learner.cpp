#include "decoder/warm/leg_learner.h"

#include "decoder/pt/code_ahead.h"

namespace ptdecode::pt {
namespace {

// A file that is mapped twice adds a mark and a layout each time that the walk changes over.
constexpr size_t kMaxIdleMarks = 64;

bool stops_nowhere(const Block& /*block*/) { return false; }

}  // namespace

LegLearner::LegLearner(FlowBuilder& builder, const Context& context, const Task& task)
    : builder_(builder), context_(context), task_(task) {
  builder_.start(flow_, context_, task_, 0);
}

const LegPath* LegLearner::learn(const LegKey& key) {
  if (&builder_.flow() != &flow_ || flow_.marks.size() > kMaxIdleMarks) builder_.start(flow_, context_, task_, 0);
  path_.branches.clear();
  path_.calls.clear();
  path_ = {std::move(path_.branches), std::move(path_.calls)};
  ip_ = key.from();
  isa_ = key.isa();
  block_ = 0;
  from_ = {0, false};
  blocks_run_ = 0;
  if (!follow(key) || path_.calls.size() > LegPath::kMaxCalls) return nullptr;
  path_.end = ip_;
  return &path_;
}

bool LegLearner::follow(const LegKey& key) {
  const u8 closer = key.closer();
  if (key.to() == 0 && closer != 0 && closer != kPgdOpcode) return false;
  if (key.phase() != Phase::Following && key.tnts() != 0) return false;
  if (key.phase() == Phase::Off) return closer == kPgeOpcode;
  if (key.phase() == Phase::Interrupted) {
    if (closer != kPgdOpcode || key.to() != 0) return closer == kPgdOpcode || closer == kTipOpcode;
    const Block* const next = block();
    return next != nullptr && next->kind != BranchKind::VmEntry;  // erratum SKD022
  }

  if (!use_outcomes(key.tnts())) return false;
  if (path_.rest != 0 || closer == 0) return true;
  if (closer == kTipOpcode) return branch_to(key.to());
  if (closer == kPgdOpcode) return leave_to(key.to());
  return closer == kFupOpcode && stop_at(key.to());
}

bool LegLearner::use_outcomes(u64 tnts) {
  for (; tnts != 0; tnts >>= 8) {
    const u8 packet = tnts;
    for (int bit = std::bit_width(unsigned{packet}) - 2; bit > 0; --bit) {
      const bool taken = (packet >> bit & 1) != 0;
      const Block* const decider = walk(kNever, stops_nowhere);
      if (decider == nullptr) return false;
      if (decider->kind == BranchKind::Conditional) {
        step(taken);
      } else if (decider->kind != BranchKind::Return || !taken) {
        return false;  // a deferred TIP, or an error
      } else if (!path_.calls.empty()) {
        run(path_.calls.back());
      } else {
        const unsigned stop_bit = 2U << bit;
        path_.rest = (tnts & ~u64{0xff}) | stop_bit | (packet & (stop_bit - 1));
        return true;
      }
    }
  }
  return true;
}

bool LegLearner::branch_to(u64 target) {
  const Block* const last = walk(kNever, stops_nowhere);
  if (last == nullptr || last->kind == BranchKind::Conditional) return false;
  run(target);
  return true;
}

bool LegLearner::leave_to(u64 target) {
  if (target == 0 && CodeAhead(context_, task_.space, isa_, ip_).after_cr3_write() != 0) return false;
  const auto leaves = [&](const Block& next) {
    return is_direct(next.kind) && ip_ + next.size + next.displacement == target;
  };
  const Block* const last = walk(kNever, leaves);
  if (last == nullptr || (is_direct(last->kind) && !leaves(*last) && ip_ + last->size != target)) return false;
  run(target);
  if (target == 0) ip_ = path_.branches.back().from;
  return true;
}

bool LegLearner::stop_at(u64 ip) {
  const auto holds = [&](const Block& next) { return next.has_start(ip - ip_); };
  const Block* const last = walk(ip, holds);
  if (last == nullptr) return ip_ == ip;
  if (!holds(*last)) return false;
  path_.instructions += last->count_before(ip - ip_);
  return true;
}

/// Runs blocks up to one that needs a packet or that `stops_at` accepts, and returns it unrun. Returns null at `goal`,
/// and to refuse.
template <class Stop>
const Block* LegLearner::walk(u64 goal, Stop&& stops_at) {
  while (ip_ != goal && blocks_run_ < LegPath::kMaxBlocks && path_.calls.size() <= LegPath::kMaxCalls) {
    const Block* const next = block();
    if (next == nullptr || (next->traits & kEmulatedPtwrite) != 0) break;
    if (needs_packet(next->kind) || stops_at(*next)) return next;
    step(next->kind != BranchKind::None);
  }
  return nullptr;
}

const Block* LegLearner::block() {
  block_ = from_.block() != 0 ? builder_.follow(from_.block(), from_.taken()) : builder_.locate(ip_, isa_);
  if (block_ == 0) return nullptr;
  const Block& found = builder_.blocks()[block_];
  path_.low = std::min(path_.low, ip_);
  path_.high = std::max(path_.high, ip_ + found.size - 1);
  return &found;
}

/// Runs the block that was last looked up, after which execution goes on at `target`.
void LegLearner::run(u64 target) {
  const Block& ran = builder_.blocks()[block_];
  ++blocks_run_;
  path_.instructions += ran.count;
  if (ran.kind != BranchKind::None) path_.branches.push_back({ip_ + ran.last(), target});
  if (ran.kind == BranchKind::Return) {
    path_.pops = path_.calls.empty();
    if (!path_.pops) path_.calls.pop_back();
  } else if (ran.kind == BranchKind::IndirectCall || (ran.kind == BranchKind::Call && !(ran.traits & kCallsNext))) {
    path_.calls.push_back(ip_ + ran.size);
  }
  ip_ = target;
  from_ = {0, false};
}

void LegLearner::step(bool taken) {
  const Block& ran = builder_.blocks()[block_];
  run(ip_ + ran.size + (taken ? ran.displacement : 0));
  from_ = {block_, taken};
}

}  // namespace ptdecode::pt
