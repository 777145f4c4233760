#include "tests/sim/truth_reader.h"

#include <fnmatch.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace ptdecode::sim {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrueFunction, name, binary, address, size, calls, entries, instructions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrueThread, pid, tid, idle_cpu, comm)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Truth, format, per_thread, pipe, damaged, perf_differs, instructions, branches,
                                   events, threads, functions)

namespace {

std::ifstream open_truth(const std::filesystem::path& path) {
  std::ifstream in(path);
  if (!in) throw std::runtime_error("cannot read " + path.string() + "; build the target sim_corpus");
  return in;
}

template <class ReadLine>
void read_lines(const std::filesystem::path& path, ReadLine read_line) {
  for (std::ifstream in = open_truth(path); !(in >> std::ws).eof();) {
    read_line(in);
    if (!in) throw std::runtime_error(path.string() + " is malformed");
  }
}

void read_branch(std::istream& in, Truth& truth) {
  size_t thread = 0;
  std::string kind;
  std::string flags;
  TrueBranch branch;
  in >> thread >> std::hex >> branch.from >> branch.to >> std::dec >> kind >> branch.cpu >> branch.time >>
      branch.instructions >> branch.stack >> flags;
  branch.kind = static_cast<BranchKind>(std::ranges::find(kBranchKindNames, kind) - kBranchKindNames.begin());
  branch.after_gap = flags.starts_with('g');
  branch.cut = flags.ends_with('c');
  truth.threads.at(thread).branches.push_back(branch);
}

void read_run(std::istream& in, Truth& truth) {
  size_t thread = 0;
  std::string sizes;
  char flag = 0;
  TrueInstruction instruction;
  in >> thread >> std::hex >> instruction.address >> std::dec >> sizes >> instruction.function >> instruction.stack >>
      flag;
  instruction.after_gap = flag == 'g';
  for (char digit : sizes) {
    instruction.size = digit <= '9' ? digit - '0' : digit - 'a' + 10;
    truth.threads.at(thread).instructions.push_back(instruction);
    instruction.address += instruction.size;
    instruction.after_gap = false;
  }
}

}  // namespace

std::filesystem::path case_directory(std::string_view name) { return std::filesystem::path(SIM_CORPUS_DIR) / name; }
std::filesystem::path perf_data_path(std::string_view name) { return case_directory(name) / "perf.data"; }
std::filesystem::path symfs_path() { return case_directory("symfs"); }

std::vector<std::string> list_cases(std::string_view pattern) {
  std::vector<std::string> names;
  std::ifstream in = open_truth(case_directory("cases.txt"));
  for (std::string name; in >> name;) {
    if (fnmatch(std::string(pattern).c_str(), name.c_str(), 0) == 0) names.push_back(name);
  }
  return names;
}

Truth load_truth(std::string_view name) { return load_truth_from(case_directory(name)); }

Truth load_truth_from(const std::filesystem::path& directory) {
  Truth truth;
  try {
    nlohmann::json::parse(open_truth(directory / "truth.json")).get_to(truth);
  } catch (const nlohmann::json::exception& error) {
    throw std::runtime_error((directory / "truth.json").string() + ": " + error.what());
  }
  read_lines(directory / "branches.txt", [&](std::istream& in) { read_branch(in, truth); });
  read_lines(directory / "instructions.txt", [&](std::istream& in) { read_run(in, truth); });
  truth.frames.resize(1);
  read_lines(directory / "stacks.txt", [&](std::istream& in) {
    TrueFrame& frame = truth.frames.emplace_back();
    in >> frame.parent >> std::hex >> frame.return_address >> std::dec >> frame.function;
  });
  return truth;
}

std::vector<uint64_t> Truth::return_addresses(uint32_t stack) const {
  std::vector<uint64_t> addresses;
  for (; stack != 0; stack = frames.at(stack).parent) addresses.push_back(frames.at(stack).return_address);
  return addresses;
}

std::string Truth::folded_stack(const TrueInstruction& instruction) const {
  std::string text = functions.at(instruction.function).name;
  for (uint32_t stack = instruction.stack; stack != 0; stack = frames.at(stack).parent) {
    text.insert(0, functions.at(frames.at(stack).function).name + ";");
  }
  return text;
}

std::map<std::string, uint64_t> Truth::folded() const {
  std::map<std::pair<uint32_t, uint32_t>, uint64_t> by_index;
  for (const TrueThread& each : threads) {
    for (const TrueInstruction& instruction : each.instructions) by_index[{instruction.function, instruction.stack}]++;
  }
  std::map<std::string, uint64_t> by_name;
  for (const auto& [key, count] : by_index) by_name[folded_stack({0, key.first, key.second})] += count;
  return by_name;
}

const TrueFunction& Truth::function(std::string_view name) const {
  const auto found = std::ranges::find(functions, name, &TrueFunction::name);
  if (found == functions.end()) throw std::runtime_error("no function " + std::string(name) + " ran");
  return *found;
}

const TrueThread& Truth::thread(int tid) const {
  const auto found = std::ranges::find(threads, tid, &TrueThread::tid);
  if (found == threads.end()) throw std::runtime_error("no thread " + std::to_string(tid) + " ran");
  return *found;
}

}  // namespace ptdecode::sim
