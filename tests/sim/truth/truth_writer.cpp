#include "tests/sim/truth/truth_writer.h"

#include <nlohmann/json.hpp>
#include <utility>

namespace ptdecode::sim {

void ThreadTruth::run(Fact fact, std::span<const Insn> insns) {
  if (counts_only_) {
    instructions_ += insns.size();
    return;
  }
  const Fact* last = facts_.empty() ? nullptr : &facts_.back();
  const bool continues = last != nullptr && last->type == Fact::Run && last->to == fact.from &&
                         last->segment == fact.segment && last->function == fact.function && last->stack == fact.stack;
  fact.to = fact.from;
  Fact& run = continues ? facts_.back() : facts_.emplace_back(std::move(fact));
  for (const Insn& insn : insns) {
    run.sizes += "0123456789abcdef"[insn.size];
    run.to += insn.size;
  }
}

void ThreadTruth::note(const Fact& fact) {
  if (counts_only_) {
    branches_ += fact.type == Fact::Branch;
  } else {
    facts_.push_back(fact);
  }
}

void ThreadTruth::gap() {
  if (facts_.empty() || facts_.back().type != Fact::Gap) note({Fact::Gap});
}

void TruthWriter::write() {
  if (!settings_.counts_only) write_listings();
  write_summary();
}

bool TruthWriter::target_ran(std::span<const Fact> later) const {
  for (const Fact& fact : later) {
    if (fact.type != Fact::Entry) return fact.type == Fact::Run && visible(fact);
  }
  return false;
}

void TruthWriter::write_listings() {
  const fs::path out = settings_.out;
  std::ofstream branches = create_file(out / "branches.txt");
  std::ofstream instructions = create_file(out / "instructions.txt");
  size_t index = 0;
  for (auto& [key, thread] : threads_) write_thread(index++, thread, branches, instructions);
  std::ofstream frames = create_file(out / "stacks.txt");
  for (const StackTree::Frame& frame : std::span(stacks.frames()).subspan(1)) {
    frames << fmt::format("{} {:x} {}\n", frame.parent, frame.return_address, tally(frame.caller).index);
  }
  for (std::ofstream* file : {&branches, &instructions, &frames}) file->close();
}

void TruthWriter::write_thread(size_t index, ThreadTruth& thread, std::ostream& branches, std::ostream& instructions) {
  bool gap_before_run = false;
  bool gap_before_branch = false;
  for (size_t i = 0; i < thread.facts_.size(); i++) {
    const Fact& fact = thread.facts_[i];
    if (!visible(fact)) {
      gap_before_run = gap_before_branch = true;
    } else if (fact.type == Fact::Entry) {
      tally(fact.function).entries++;
      tally(fact.function).calls += fact.kind == BranchKind::Call;
    } else if (fact.type == Fact::Run) {
      Tally& function = tally(fact.function);
      function.instructions += fact.sizes.size();
      thread.instructions_ += fact.sizes.size();
      instructions << fmt::format("{} {:x} {} {} {} {}\n", index, fact.from, fact.sizes, function.index, fact.stack,
                                  std::exchange(gap_before_run, false) ? 'g' : '-');
    } else {
      std::string flags = std::exchange(gap_before_branch, false) ? "g" : "";
      if (fact.to != 0 && !target_ran(std::span(thread.facts_).subspan(i + 1))) flags += 'c';
      thread.branches_++;
      branches << fmt::format("{} {:x} {:x} {} {} {} {} {} {}\n", index, fact.from, fact.to,
                              kBranchKindNames[static_cast<size_t>(fact.kind)], fact.cpu, fact.time,
                              thread.instructions_, fact.stack, flags.empty() ? "-" : flags);
    }
  }
}

void TruthWriter::write_summary() const {
  using Json = nlohmann::ordered_json;
  uint64_t instructions = 0;
  uint64_t branches = 0;
  Json threads = Json::array();
  for (const auto& [key, thread] : threads_) {
    instructions += thread.instructions_;
    branches += thread.branches_;
    threads.push_back({{"pid", thread.pid},
                       {"tid", key.first},
                       {"idle_cpu", key.second},
                       {"comm", thread.comm},
                       {"instructions", thread.instructions_},
                       {"branches", thread.branches_}});
  }
  Json functions = Json::array();
  for (const auto& [function, counts] : tallies_) {
    functions[counts.index] = {{"name", function->name},
                               {"binary", function->binary},
                               {"address", function->address},
                               {"size", function->size},
                               {"calls", counts.calls},
                               {"entries", counts.entries},
                               {"instructions", counts.instructions}};
  }
  const Json summary = {{"version", 1},
                        {"format", settings_.coresight()             ? "cs_etm"
                                   : settings_.format == Format::Spe ? "arm_spe"
                                   : settings_.format == Format::Bts ? "intel_bts"
                                                                     : "intel_pt"},
                        {"per_thread", settings_.per_thread != 0},
                        {"pipe", settings_.pipe != 0},
                        {"damaged", settings_.damage != 0},
                        {"perf_differs", settings_.perf_differs},
                        {"instructions", instructions},
                        {"branches", branches},
                        {"events", events},
                        {"threads", threads},
                        {"functions", functions}};
  create_file(fs::path(settings_.out) / "truth.json") << summary.dump(1) << '\n' << std::flush;
}

}  // namespace ptdecode::sim
