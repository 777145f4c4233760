// The merge's thread only passes each flow on to a worker, once it is known to be the true one. Counting does not
// happen in a Digester, since a flow that was decoded from a wrong guess would have to be taken out again.
#include "analysis/annotate/code_counts.h"

#include <cmath>
#include <deque>

#include "analysis/common/slicer.h"
#include "session/pipeline/workers.h"

namespace ptdecode::annotating {
namespace {

CodeCost cost_of(u64 instructions, u64 ticks, u64 cycles, const TimeConversion& conversion) {
  const double scaled = static_cast<double>(ticks) * static_cast<double>(conversion.mult);
  return {instructions, std::ldexp(scaled, -static_cast<int>(conversion.shift + kFractionBits)),
          std::ldexp(static_cast<double>(cycles), -static_cast<int>(kFractionBits))};
}

/// Hands the flows of a merge to the workers, and sorts what they count into functions.
class CodeCounter {
 public:
  /// It must not outlive the workers.
  CodeCounter(Session& session, const DecodeOptions& decode, const SampleFilter& filter, Workers& workers,
              BlockTally::Detail detail)
      : session_(session),
        decode_(decode),
        filter_(filter),
        step_filter_(session, decode, filter),
        detail_(detail),
        workers_(workers),
        tallies_(workers.count()) {
    if (decode.call) window_.emplace(*decode.call, session.blocks().blocks());
  }
  CodeCounter(const CodeCounter&) = delete;

  ~CodeCounter() {
    for (const Workers::Handle& job : pending_) workers_.abandon(job);
  }

  void take(const Step& step) {
    if (window_) {
      if (step.kind == Step::Kind::Edges) take_of_call(step);
    } else if (step.kind == Step::Kind::Mark && step.mark->kind == MarkKind::End) {
      submit({*step.flow, {step.queue, step.cpu}});
    }
  }

  CodeCounts finish(FunctionNames& names) {
    if (is_cancelled(decode_)) throw std::runtime_error("counting was cancelled");
    if (of_call_.flow) submit(std::exchange(of_call_, {}));
    wait_until(0);
    BlockTally& sum = tally_of(0);
    for (size_t worker = 1; worker < tallies_.size(); ++worker) {
      if (tallies_[worker]) sum.add(*std::exchange(tallies_[worker], nullptr));
    }
    CodeCounts counts{names, session_.blocks().blocks(), session_.traits({})};
    counts.targets = sum.targets();
    for (FunctionCounts& function : by_function(sum, names)) {
      function.cost = total_of(function, counts.traits.conversion);
      (names[function.id].shown ? counts.functions : counts.filtered_out).push_back(std::move(function));
    }
    std::ranges::sort(counts.functions, {}, [&](const FunctionCounts& function) {
      return std::tuple(-function.cost.time, ~function.cost.instructions, names[function.id].order(),
                        function.blocks.front().offset);
    });
    for (const FunctionCounts& function : counts.functions) counts.cost += function.cost;
    return counts;
  }

 private:
  struct Job {
    std::shared_ptr<const Flow> flow;
    QueueView queue;
    std::optional<InstructionSpan> span{};
  };

  /// The steps stop soon after the call, so the end of its last flow may never come.
  void take_of_call(const Step& step) {
    const InstructionSpan span = window_->take(step);
    if (span.empty()) return;
    if (of_call_.flow && of_call_.flow != *step.flow) submit(std::exchange(of_call_, {}));
    if (!of_call_.flow) of_call_ = {*step.flow, {step.queue, step.cpu}, span};
    of_call_.span->end = span.end;
  }

  void submit(const Job& job) {
    const auto work = [this, job](unsigned worker) { tally_of(worker).count(job.flow, job.queue, job.span); };
    pending_.push_back(workers_.submit(Workers::Priority::Awaited, work));
    wait_until(2 * (tallies_.size() - 1));
  }

  void wait_until(size_t most_pending) {
    for (; pending_.size() > most_pending; pending_.pop_front()) workers_.wait(pending_.front());
  }

  BlockTally& tally_of(unsigned worker) {
    if (!tallies_[worker]) tallies_[worker] = std::make_unique<BlockTally>(session_, step_filter_, detail_);
    return *tallies_[worker];
  }

  std::vector<FunctionCounts> by_function(const BlockTally& tally, FunctionNames& names) const {
    const Blocks blocks = session_.blocks().blocks();
    Functions code(names, session_.timeline(), blocks, filter_, {});
    std::vector<BlockTally::Seen> seen = tally.seen();
    const auto place_of = [](const BlockTally::Seen& block) { return block.mapping->offset_of(block.address); };
    std::ranges::sort(seen, {}, [&](const auto& block) { return std::pair(block.mapping->code, place_of(block)); });

    std::vector<FunctionCounts> functions;
    std::map<std::pair<FunctionId, const Binary*>, size_t> numbers;
    auto recent = numbers.end();
    for (const BlockTally::Seen& each : seen) {
      const Block& block = blocks[each.edge];
      const Binary& binary = binary_of(*each.mapping);
      const auto target_at = [&](u8 index) {
        return code.target_in(each.mapping, each.address + block.start_of(index));
      };
      for (u8 first = 0, end = 0; first < block.count; first = end) {
        const Target start = target_at(first);
        end = target_at(block.count - 1).function == start.function ? block.count : first + 1;
        while (end < block.count && target_at(end).function == start.function) ++end;
        const std::pair key(start.function, &binary.original());
        if (recent == numbers.end() || recent->first != key) recent = numbers.try_emplace(key, functions.size()).first;
        if (recent->second == functions.size()) functions.push_back({start.function, each.mapping});
        functions[recent->second].blocks.push_back(
            {each.edge, &binary, place_of(each), first, end, start.entry, tally[each.edge]});
      }
    }
    return functions;
  }

  static CodeCost total_of(const FunctionCounts& function, const TimeConversion& conversion) {
    u64 instructions = 0;
    u64 ticks = 0;
    u64 cycles = 0;
    for (const BlockCounts& part : function.blocks) {
      const u64 count = part.end - part.first;
      instructions += count * (part.cell.runs[0] + part.cell.runs[1]);
      ticks += count * part.cell.ticks;
      cycles += count * part.cell.cycles;
    }
    return cost_of(instructions, ticks, cycles, conversion);
  }

  Session& session_;
  const DecodeOptions& decode_;
  const SampleFilter& filter_;
  StepFilter step_filter_;
  BlockTally::Detail detail_;
  Workers& workers_;
  std::vector<std::unique_ptr<BlockTally>> tallies_;  ///< by worker
  std::deque<Workers::Handle> pending_;
  std::optional<CallWindow> window_;
  Job of_call_;  ///< the call's part of the flow that it is in
};

/// One instruction of a block.
struct BlockInstruction {
  u64 offset;
  std::string_view bytes;
  const BlockCounts* part;
  u8 index;
};

std::vector<BlockInstruction> block_instructions(const FunctionCounts& function, Blocks blocks) {
  std::vector<BlockInstruction> all;
  for (const BlockCounts& part : function.blocks) {
    const Block& block = blocks[part.edge];
    const Bytes code = part.binary->bytes(part.offset);
    const std::string_view bytes(reinterpret_cast<const char*>(code.data()), code.size());
    for (unsigned index = part.first, byte = block.start_of(index); index < part.end; ++index) {
      const unsigned length = block.length_at(byte);
      all.push_back({part.offset + byte, bytes.substr(std::min<size_t>(byte, bytes.size()), length), &part,
                     static_cast<u8>(index)});
      byte += length;
    }
  }
  std::ranges::sort(all, {}, [](const BlockInstruction& each) { return std::pair(each.offset, each.bytes); });
  return all;
}

}  // namespace

std::vector<InstructionCounts> CodeCounts::instructions_of(const FunctionCounts& function) const {
  const std::vector<BlockInstruction> all = block_instructions(function, blocks);
  std::vector<InstructionCounts> instructions(function.sampled.size());
  std::ranges::transform(function.sampled, instructions.begin(), &SampledInstruction::counts);
  for (auto each = all.begin(); each != all.end();) {
    const BlockInstruction& first = *each;
    const Block& home = blocks[first.part->edge];
    InstructionCounts counts{{first.part->binary, first.offset, home.isa()},
                             {static_cast<u8>(home.length_at(first.offset - first.part->offset))}};
    u64 runs = 0;
    u64 ticks = 0;
    u64 cycles = 0;
    for (; each != all.end() && each->offset == first.offset && each->bytes == first.bytes; ++each) {
      const BlockCounts& part = *each->part;
      const Block& block = blocks[part.edge];
      runs += part.cell.runs[0] + part.cell.runs[1];
      ticks += part.cell.ticks;
      cycles += part.cell.cycles;
      counts.entry |= part.entry && each->index == part.first;
      if (each->index + 1 != block.count || flags_of(block.kind) == 0) continue;
      counts.decoded.kind = block.kind;
      counts.decoded.displacement = block.displacement;
      counts.taken += part.cell.runs[1];
      const BlockId id = part.edge.block();
      for (auto target = targets.lower_bound({id, {}}); target != targets.end() && target->first.first == id; ++target)
        counts.targets[target->first.second] += target->second;
    }
    counts.cost = cost_of(runs, ticks, cycles, traits.conversion);
    instructions.push_back(std::move(counts));
  }
  return instructions;
}

CodeCounts count_code(Session& session, FunctionNames& names, const DecodeOptions& decode, const Filter& filter) {
  require_every_branch(session);
  const TraceTraits traits = session.traits({});
  const SampleFilter sample_filter(session, filter);
  Slicer slicer(~u32{0});
  FlowOptions options{.decode = decode,
                      .needs_history = false,
                      .cut_to_call = false,
                      .digester = &slicer,
                      .order = MergeOrder::ByThread};
  options.queues.count_cycles = traits.measures_cycles;
  FlowCursor cursor(session, options);
  CodeCounter counter(session, decode, sample_filter, cursor.workers(), {traits.timed, traits.measures_cycles, true});
  while (const Step* step = cursor.next()) counter.take(*step);
  return counter.finish(names);
}

CodeCounts count_code_while(StackTracker& tracker, std::vector<StackObserver*> observers, Session& session,
                            FunctionNames& names, const DecodeOptions& decode, const Filter& filter) {
  const SampleFilter sample_filter(session, filter);
  tracker.watch_sums(std::move(observers));
  CodeCounter counter(session, decode, sample_filter, tracker.workers(), {.times = tracker.timed()});
  while (const Step* step = tracker.advance()) counter.take(*step);
  return counter.finish(names);
}

}  // namespace ptdecode::annotating
