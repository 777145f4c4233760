#include "analysis/diff/source_rows.h"

#include <cmath>

#include "analysis/common/system_source.h"
#include "analysis/diff/likeness.h"
#include "session/phrases.h"

namespace ptdecode::diffing {
namespace {

/// What ran of the lines that one function has in one file, in all its copies.
struct SourceFunction {
  struct Line {
    LineShape shape;
    CodeCost cost;
  };

  const FunctionInfo* in_binary = nullptr;  ///< any function of its binary
  std::string_view name;
  std::string_view file;
  std::map<unsigned, Line> lines{};
};

struct InlinedFunction {
  const FunctionInfo* host = nullptr;
  std::string_view name;
  CodeCost cost{};
};

/// Sums up one run's instructions by their source.
class SourceSums {
 public:
  SourceSums(const MeasuredRun& run, const std::set<std::string_view>* chosen) : chosen_(chosen) {
    for (const annotating::FunctionCounts& function : run.code->functions) {
      const auto has_line = [](const annotating::BlockCounts& part) {
        return !part.binary->line(part.offset).file.empty();
      };
      if (std::ranges::none_of(function.blocks, has_line)) continue;
      for (const annotating::InstructionCounts& each : run.code->instructions_of(function))
        add(run.names[function.id], each);
    }
    for (auto& [key, function] : functions_by_key_) functions.push_back(std::move(function));
    for (const auto& [key, function] : inlined_by_key_) inlined.push_back(function);
  }

  // By binary and name.
  std::vector<SourceFunction> functions;
  std::vector<InlinedFunction> inlined;

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;

  void add(const FunctionInfo& host, const annotating::InstructionCounts& instruction) {
    const std::vector<SourceLine> lines = instruction.at.binary->lines(instruction.at.offset);
    const auto is_chosen = [&](const SourceLine& line) { return chosen_->contains(line.function); };
    if (lines.empty() ||
        (chosen_ != nullptr && !chosen_->contains(host.name) && std::ranges::none_of(lines, is_chosen)))
      return;

    for (auto line = lines.begin(); line + 1 != lines.end(); ++line) {
      if (std::ranges::find(lines.begin(), line, line->function, &SourceLine::function) != line) continue;
      const std::string_view name = line->function.empty() ? "[inlined]" : line->function;
      inlined_by_key_.try_emplace({host.path, host.name, name}, InlinedFunction{&host, name}).first->second.cost +=
          instruction.cost;
    }

    const auto own = std::ranges::find_if_not(lines, is_system_source, &SourceLine::file);
    const SourceLine& line = own != lines.end() ? *own : lines.front();
    if (line.file.empty() || line.line == 0) return;
    const Key key{host.path, line.function, line.file};
    SourceFunction::Line& sum = functions_by_key_.try_emplace(key, SourceFunction{&host, line.function, line.file})
                                    .first->second.lines[line.line];
    sum.shape.number = line.line;
    sum.shape.add(opcode_of(instruction.at), instruction.cost.instructions);
    sum.cost += instruction.cost;
  }

  const std::set<std::string_view>* chosen_;
  std::map<Key, SourceFunction> functions_by_key_;
  std::map<Key, InlinedFunction> inlined_by_key_;
};

template <class Row>
void set_cost(Row& row, Side side, const CodeCost& cost, bool timed) {
  side_of(row.instructions, side) = cost.instructions;
  side_of(row.time, side) = timed ? std::llround(cost.time) : 0;
}

std::string joined_key(std::string start, std::string_view first, std::string_view second) {
  return start.append(first).append(1, '\0').append(second);
}

void add_inlined_rows(const OldAndNew<SourceSums>& sums, const FunctionPairs& pairs, Difference& difference) {
  Pairing pairing(sums.before.inlined.size(), sums.after.inlined.size());
  for (const int looseness : {0, 1, 2}) {
    pairing.pair_by([&](Side side, size_t item) {
      const InlinedFunction& function = side_of(sums, side).inlined[item];
      const std::string binary = looseness < 2 ? pairs.binary_key(side, *function.host) : "";
      if (looseness == 0) return joined_key(binary, function.host->name, function.name);
      return joined_key(binary, source_name(function.host->name), source_name(function.name));
    });
  }
  for (const OldAndNew<size_t>& pair : pairing.all()) {
    Difference::InlinedRow& row = difference.inlined.emplace_back();
    for (const Side side : kSides) {
      if (side_of(pair, side) == Pairing::kNone) continue;
      const InlinedFunction& function = side_of(sums, side).inlined[side_of(pair, side)];
      row.function = function.name;
      row.host = function.host->name;
      row.binary = function.host->binary;
      set_cost(row, side, function.cost, difference.timed);
    }
  }
}

Pairing pair_source_functions(const OldAndNew<SourceSums>& sums, const FunctionPairs& pairs) {
  Pairing pairing(sums.before.functions.size(), sums.after.functions.size());
  const auto pair_by = [&](bool in_binary, const auto& name_of, const auto& file_of) {
    pairing.pair_by([&](Side side, size_t item) {
      const SourceFunction& function = side_of(sums, side).functions[item];
      return joined_key(in_binary ? pairs.binary_key(side, *function.in_binary) : "", name_of(function.name),
                        file_of(function.file));
    });
  };
  const auto without_folder = file_name_of<std::string_view>;
  pair_by(true, std::identity(), std::identity());
  pair_by(true, std::identity(), without_folder);
  pair_by(true, source_name, without_folder);
  pair_by(false, source_name, without_folder);
  pair_by(true, source_name, [](std::string_view) { return ""; });
  return pairing;
}

/// Either function may be null.
void add_line_rows(const OldAndNew<const SourceFunction*>& functions, bool same_build, Difference& difference) {
  OldAndNew<std::vector<LineShape>> shapes;
  for (const Side side : kSides) {
    if (side_of(functions, side) == nullptr) continue;
    for (const auto& [number, line] : side_of(functions, side)->lines) side_of(shapes, side).push_back(line.shape);
  }
  Pairing pairing =
      same_build ? Pairing(shapes.before.size(), shapes.after.size()) : pair_lines(shapes.before, shapes.after);
  if (same_build)
    pairing.pair_by([&](Side side, size_t line) { return std::to_string(side_of(shapes, side)[line].number); });

  for (const OldAndNew<size_t>& pair : pairing.all()) {
    Difference::LineRow& row = difference.lines.emplace_back();
    for (const Side side : kSides) {
      if (side_of(pair, side) == Pairing::kNone) continue;
      const SourceFunction& function = *side_of(functions, side);
      const unsigned number = side_of(shapes, side)[side_of(pair, side)].number;
      row.function = function.name;
      row.binary = function.in_binary->binary;
      row.file = function.file;
      side_of(row.line, side) = number;
      if (same_build) row.line = {number, number};
      set_cost(row, side, function.lines.at(number).cost, difference.timed);
    }
  }
}

}  // namespace

void add_source_rows(const MeasuredRuns& runs, const FunctionPairs& pairs, const ChosenNames& chosen,
                     Difference& difference) {
  const OldAndNew<SourceSums> sums{SourceSums(*runs.before, chosen ? &chosen->before : nullptr),
                                   SourceSums(*runs.after, chosen ? &chosen->after : nullptr)};
  add_inlined_rows(sums, pairs, difference);
  for (const OldAndNew<size_t>& pair : pair_source_functions(sums, pairs).all()) {
    OldAndNew<const SourceFunction*> functions;
    bool same_build = true;
    for (const Side side : kSides) {
      if (side_of(pair, side) == Pairing::kNone) continue;
      side_of(functions, side) = &side_of(sums, side).functions[side_of(pair, side)];
      same_build &= pairs.is_same_build(side, *side_of(functions, side)->in_binary);
    }
    add_line_rows(functions, same_build, difference);
  }
}

}  // namespace ptdecode::diffing
