#include "analysis/annotate/sampled_code.h"

#include "analysis/common/operations.h"
#include "analysis/common/symbolizer.h"

namespace ptdecode::annotating {
namespace {

constexpr u64 kCacheLineSize = 64;
constexpr size_t kMostDataLines = 16;

using SampledPlace = std::pair<const Binary*, u64>;

void add_operation(SampledInstruction& instruction, const Operation& operation) {
  instruction.operations.add(operation);
  ++instruction.counts.cost.instructions;
  instruction.counts.taken += u64{operation.kind == Operation::Kind::Branch && !operation.had(Operation::kNotTaken)};
}

void add_target(InstructionCounts& branch, const Location& target) {
  ++branch.targets[{target.binary() != nullptr ? &target.binary()->original() : nullptr, target.offset}];
}

}  // namespace

CodeCounts count_sampled_code(Session& session, FunctionNames& names, const DecodeOptions& decode,
                              const Filter& filter) {
  CodeCounts counts{names, session.blocks().blocks(), session.traits({})};
  Functions code(names, session.timeline(), counts.blocks, SampleFilter(session, filter), {});
  Symbolizer symbolizer(session.timeline());
  struct Seen {
    const Mapping* mapping;
    FunctionId function;
    SampledInstruction instruction;
  };
  std::map<SampledPlace, Seen> seen;
  u64 without_code = 0;
  for_each_operation(session, decode, filter, false, [&](const RawSample& sample, const Operation& operation) {
    counts.operations.add(operation);
    const Location at = symbolizer.locate(sample.task, operation.pc);
    if (at.code().empty()) {
      ++without_code;
      return;
    }
    auto known = seen.find({at.binary(), at.offset});
    if (known == seen.end()) {
      const InstructionCounts first{{at.binary(), at.offset, Isa::A64}, decode_arm(at.code(), Isa::A64, at.offset)};
      const FunctionId function = code.target_in(at.mapping, operation.pc).function;
      known = seen.try_emplace({at.binary(), at.offset}, Seen{at.mapping, function, {first}}).first;
    }
    SampledInstruction& instruction = known->second.instruction;
    add_operation(instruction, operation);
    if (operation.is_indirect_branch() && operation.has(Operation::kTarget))
      add_target(instruction.counts, symbolizer.locate(sample.task, operation.target));
  });
  if (without_code != 0) {
    session.warn({Trouble::Kind::Binary, std::to_string(without_code) + " operations are in code that could not be had",
                  "report --operations names it; supply it with --symfs or --vmlinux"});
  }

  std::map<std::pair<FunctionId, const Binary*>, FunctionCounts> functions;
  for (auto& [place, each] : seen) {
    FunctionCounts& function =
        functions.try_emplace({each.function, place.first}, FunctionCounts{each.function, each.mapping}).first->second;
    function.cost += each.instruction.counts.cost;
    function.operations += each.instruction.operations;
    function.sampled.push_back(std::move(each.instruction));
  }
  for (auto& [key, function] : functions) counts.functions.push_back(std::move(function));
  std::ranges::sort(counts.functions, {}, [&](const FunctionCounts& function) {
    return std::tuple(~function.operations.total_latency, ~function.operations.operations, names[function.id].order(),
                      function.sampled.front().counts.at.offset);
  });
  counts.cost.instructions = counts.operations.operations;
  return counts;
}

std::vector<std::vector<AnnotatedFunction::DataLine>> costliest_data(Session& session,
                                                                     std::span<const FunctionCounts* const> functions,
                                                                     const DecodeOptions& decode,
                                                                     const Filter& filter) {
  std::map<SampledPlace, size_t> owners;
  for (size_t index = 0; index < functions.size(); ++index) {
    for (const SampledInstruction& each : functions[index]->sampled)
      owners[{each.counts.at.binary, each.counts.at.offset}] = index;
  }
  using Line = std::pair<i32, u64>;
  Symbolizer symbolizer(session.timeline());
  const auto for_each_access = [&](const auto& visit) {
    for_each_operation(session, decode, filter, false, [&](const RawSample& sample, const Operation& operation) {
      if (!operation.has(Operation::kDataAddress)) return;
      const Location at = symbolizer.locate(sample.task, operation.pc);
      if (const auto owner = owners.find({at.binary(), at.offset}); owner != owners.end())
        visit(owner->second, Line{sample.task.pid, operation.data_address & -kCacheLineSize}, operation);
    });
  };

  std::vector<std::map<Line, u64>> latencies(functions.size());
  for_each_access([&](size_t function, const Line& line, const Operation& operation) {
    latencies[function][line] += operation.total_latency;
  });
  std::vector<std::vector<AnnotatedFunction::DataLine>> data(functions.size());
  for (size_t function = 0; function < functions.size(); ++function) {
    std::vector<std::pair<Line, u64>> lines(latencies[function].begin(), latencies[function].end());
    std::ranges::stable_sort(lines, std::greater(), &std::pair<Line, u64>::second);
    lines.resize(std::min(lines.size(), kMostDataLines));
    for (const auto& [line, latency] : lines) data[function].push_back({line.first, line.second});
  }
  for_each_access([&](size_t function, const Line& line, const Operation& operation) {
    for (AnnotatedFunction::DataLine& each : data[function]) {
      if (Line{each.pid, each.address} == line) each.operations.add(operation);
    }
  });
  return data;
}

}  // namespace ptdecode::annotating
