// Coverage by source line, from a binary's line table and the instructions that ran.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "analysis/counts/sums.h"
#include "output/profiles/subject.h"
#include "ptdecode/errors.h"
#include "session/binaries/binaries.h"
#include "session/perfdata/perf_data.h"

namespace ptdecode {
namespace {

using counts::Executed;
using counts::Subject;

struct Decision {
  u64 runs = 0;
  u64 taken = 0;
};

struct Line {
  /// The most that any instruction ran, in each function that has code of the line.
  std::map<u64, u64> statements;
  std::map<u64, u64> others;  ///< code that the compiler moved here from the line's statements, perhaps ahead of a test
  std::vector<Decision> decisions;

  u64 count() const {
    u64 total = 0;
    for (const auto& [function, runs] : statements.empty() ? others : statements) total += runs;
    return total;
  }
};

struct SourceFile {
  std::map<u32, Line> lines;
  std::map<std::pair<std::string, u32>, u64> functions;  ///< entries, by name and line
};

class Coverage {
 public:
  explicit Coverage(const Subject& subject) : binary_(subject.binary) {
    const std::vector<LineRow> rows = binary_.line_table();
    if (rows.empty()) return;
    executed_ = subject.instructions();
    for (const BranchCount& branch : subject.counts.branches) add_branch(subject, branch);
    u64 last_entry = kNever;
    for (const LineRow& row : rows) {
      if (row.line == 0 || row.file.empty()) continue;
      const Function function = binary_.function(row.start);
      add_row(row, function);
      if (!function || function.start != row.start || row.start == last_entry) continue;
      add_function(row, function);
      last_entry = row.start;
    }
  }

  const std::map<std::string_view, SourceFile>& files() const { return files_; }

 private:
  void add_branch(const Subject& subject, const BranchCount& branch) {
    const std::optional<u64> from = subject.offset_of(branch.from);
    if (!from) return;
    taken_[*from] += branch.count;
    if (branch.kind > BranchCount::Kind::Jump) return;
    const std::optional<u64> to = subject.offset_of(branch.to);
    if (to && *to <= *from && binary_.function(*from).start == *to) loops_to_entry_[*to] += branch.count;
  }

  std::span<const Executed> executed_in(u64 start, u64 end) const {
    const auto from = [this](u64 offset) {
      return std::partition_point(executed_.begin(), executed_.end(), [=](auto& one) { return one.offset < offset; });
    };
    return {from(start), from(end)};
  }

  u64 most_runs(u64 start, u64 end) const {
    u64 most = 0;
    for (const Executed& one : executed_in(start, end)) most = std::max(most, one.count);
    return most;
  }

  void add_row(const LineRow& row, const Function& function) {
    Line& line = files_[row.file].lines[row.line];
    u64& runs = (row.is_statement ? line.statements : line.others)[function.start];
    runs = std::max(runs, most_runs(row.start, std::max(row.end, row.start + 1)));
    for (const u64 offset : conditionals_in(row)) {
      const u64 tests = most_runs(offset, offset + 1);
      line.decisions.push_back({tests, std::min(tests, taken_[offset])});
    }
  }

  std::vector<u64> conditionals_in(const LineRow& row) const {
    std::vector<u64> found;
    const Isa isa = binary_.isa().value_or(Isa::X64);
    if (isa == Isa::A32 || isa == Isa::T32) {  // two instruction sets and data are mixed: only the trace can tell
      for (const Executed& one : executed_in(row.start, row.end)) {
        if (one.conditional) found.push_back(one.offset);
      }
      return found;
    }
    for (u64 offset = row.start; offset < row.end;) {
      const Instruction instruction = decode_instruction(binary_.bytes(offset), isa, offset);
      if (instruction.length == 0) break;
      if (instruction.kind == BranchKind::Conditional) found.push_back(offset);
      offset += instruction.length;
    }
    return found;
  }

  void add_function(const LineRow& row, const Function& function) {
    if (function.stub || counts::is_cold_part(function)) return;
    std::string name = printable(function.name);
    std::replace(name.begin(), name.end(), ',', ';');  // lcov ends a name at a comma
    const u64 runs = most_runs(function.start, function.start + 1);
    files_[row.file].functions[{name, row.line}] += runs - std::min(runs, loops_to_entry_[function.start]);
  }

  const Binary& binary_;
  std::vector<Executed> executed_;
  std::map<u64, u64> taken_;  ///< by offset, as is the next
  std::map<u64, u64> loops_to_entry_;
  std::map<std::string_view, SourceFile> files_;
};

/// Entries of one kind, followed by how many were found and how many were hit.
class Entries {
 public:
  void add(const std::string& entry, u64 count) {
    text_ += entry;
    ++found_;
    hit_ += count != 0 ? 1 : 0;
  }

  std::string text(std::string_view kind) const {
    return fmt::format("{0}{1}F:{2}\n{1}H:{3}\n", text_, kind, found_, hit_);
  }

 private:
  std::string text_;
  size_t found_ = 0;
  size_t hit_ = 0;
};

std::string record_of(std::string_view path, const SourceFile& file) {
  std::string text = fmt::format("SF:{}\n", printable(path));
  Entries functions;
  std::string_view previous;
  for (const auto& [function, count] : file.functions) {
    const auto& [name, line] = function;
    const std::string unique = name == previous ? fmt::format("{}:{}", name, line) : name;  // an overload
    text += fmt::format("FN:{},{}\n", line, unique);
    functions.add(fmt::format("FNDA:{},{}\n", count, unique), count);
    previous = name;
  }
  Entries branches;
  Entries lines;
  for (const auto& [number, line] : file.lines) {
    for (size_t block = 0; block < line.decisions.size(); ++block) {
      const auto [runs, taken] = line.decisions[block];
      for (const int way : {0, 1}) {
        const u64 count = way == 1 ? taken : runs - taken;
        branches.add(fmt::format("BRDA:{},{},{},{}\n", number, block, way, runs != 0 ? std::to_string(count) : "-"),
                     count);
      }
    }
    lines.add(fmt::format("DA:{},{}\n", number, line.count()), line.count());
  }
  return text + functions.text("FN") + branches.text("BR") + lines.text("L") + "end_of_record\n";
}

/// Empty if the binary has no source lines.
std::string records_of(const Subject& subject) {
  const Coverage coverage(subject);
  std::string text;
  for (const auto& [path, file] : coverage.files()) text += record_of(path, file);
  return text;
}

/// Looks for a binary as decoding did. Null if it is not there.
const Binary* find(Binaries& binaries, const BinaryCounts& counts) {
  std::vector<u8> id(counts.build_id.size() / 2);
  for (size_t i = 0; i < id.size(); ++i)
    std::from_chars(&counts.build_id[2 * i], &counts.build_id[2 * i + 2], id[i], 16);
  for (const std::string& path : counts.paths) {
    const Binary& binary = binary_of(binaries.user_mapping(-1, path, id, {}));
    if (!binary.path().empty() && binary.build_id() == counts.build_id) return &binary;
  }
  return nullptr;
}

}  // namespace

void write_lcov(const Counts& counts, const std::vector<std::string>& binaries, const OpenOptions& search,
                const TextSink& sink) {
  counts::require_exact(counts, "coverage");
  std::string text;
  for (const std::string& path : binaries) {
    const std::string records = records_of(Subject::of(*open_binary(path), counts));
    if (records.empty()) throw CannotAnswer(path + " has no source lines; build it with -g");
    text += records;
  }
  if (binaries.empty()) {
    const Features none;
    Binaries all(none, {}, {search.symfs, search.binaries, search.build_id_cache});
    for (const BinaryCounts& each : counts.binaries()) {
      if (const Binary* binary = find(all, each)) text += records_of({*binary, each});
    }
    if (text.empty()) throw CannotAnswer("no binary that ran can be found with source lines; build with -g");
  }
  sink(text);
}

}  // namespace ptdecode
