// Lists the cases of the simulated corpus and loads their ground truth. docs/simulator.md describes both.
// Everything here throws std::runtime_error if a file is missing or malformed.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tests/sim/truth/branch_kind.h"

namespace ptdecode::sim {

// The names of the cases that match a shell pattern, sorted.
std::vector<std::string> list_cases(std::string_view pattern = "*");
std::filesystem::path case_directory(std::string_view name);
std::filesystem::path perf_data_path(std::string_view name);
std::filesystem::path symfs_path();

struct TrueFunction {
  std::string name;                // as in the symbol table (so mangled), or "[plt]" or "[unknown]"
  std::string binary;              // as in the recording
  uint64_t address = 0, size = 0;  // link-time
  uint64_t calls = 0;              // call instructions that went straight to it
  uint64_t entries = 0;            // those, and arrivals by a tail call, a PLT stub or a signal
  uint64_t instructions = 0;       // its own
};

struct TrueBranch {
  uint64_t from = 0, to = 0;
  BranchKind kind = BranchKind::Jump;
  int cpu = 0;
  uint64_t time = 0;          // exact nanoseconds; the trace knows them only roughly
  uint64_t instructions = 0;  // of the thread so far, with this branch
  uint32_t stack = 0;         // at the target
  bool after_gap = false;     // the trace lacks something that ran since the previous branch
  bool cut = false;           // an interrupt or a gap came before the target ran
};

struct TrueInstruction {
  uint64_t address = 0;
  uint32_t function = 0;  // an index in Truth::functions
  uint32_t stack = 0;
  uint8_t size = 0;
  bool after_gap = false;
};

struct TrueFrame {
  uint64_t return_address = 0;
  uint32_t function = 0;  // that made the call
  uint32_t parent = 0;
};

struct TrueThread {
  int pid = 0, tid = 0;
  int idle_cpu = -1;  // tells the idle threads apart, which all have tid 0
  std::string comm;   // the last
  std::vector<TrueBranch> branches;
  std::vector<TrueInstruction> instructions;
};

// What ran, as far as the recording shows it. Stacks and times are the real ones even after a gap.
struct Truth {
  // Innermost first, without the running function.
  std::vector<uint64_t> return_addresses(uint32_t stack) const;
  // Function names from the outermost to the instruction's own, joined by semicolons.
  std::string folded_stack(const TrueInstruction& instruction) const;
  // The instructions in each folded stack, over all threads.
  std::map<std::string, uint64_t> folded() const;
  // The first of that name.
  const TrueFunction& function(std::string_view name) const;
  const TrueThread& thread(int tid) const;

  std::string format;  // intel_pt, intel_bts or cs_etm
  bool per_thread = false;
  bool pipe = false;         // the file has the pipe layout
  bool damaged = false;      // trace was cut out afterwards, so the file shows less than this
  std::string perf_differs;  // why perf 6.1 does not reproduce the branches and instructions; empty if it does
  uint64_t instructions = 0, branches = 0;
  std::map<std::string, uint64_t> events;  // overflows, truncations, tx_begins, ptwrites, ...; absent if none
  std::vector<TrueThread> threads;         // by ascending tid, then cpu
  std::vector<TrueFunction> functions;
  std::vector<TrueFrame> frames;  // a stack is the index of its innermost frame; 0 is the empty one
};

Truth load_truth(std::string_view name);
// For a recording outside the corpus.
Truth load_truth_from(const std::filesystem::path& directory);

}  // namespace ptdecode::sim
