// Numbers for the functions and source lines that have run. Nothing here refers to a recording, so several recordings
// can share the numbers.
#pragma once

#include <mutex>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "analysis/stacks/stable_vector.h"
#include "ptdecode/filter.h"

namespace ptdecode {

/// Both are dense. If stacks are followed on several threads, their order differs from run to run and must not affect
/// any output.
using FunctionId = u32;
using LineId = u32;

/// The first ids stand for the ways in which a thread's time passes unseen. Stacks show them as callees.
enum Absence : FunctionId { kUntraced, kOffCpu, kLostTrace, kAbsences };

/// What a function's name tells that the flow cannot. habits.cpp has the names and the rules.
enum class Role : u8 {
  Ordinary,
  Unknown,           ///< all code of a binary that is in no function
  Loader,            ///< on i386 it enters the function that it has resolved by a return
  ResumesUnwinding,  ///< its caller has finished cleaning up, and is not where the exception lands
  EndsGoroutine,
  GrowsGoStack,
  RecoversGoPanic,

  // From here on, even a plain call or return in the function may be a switch of stacks.
  SwitchesStacks,  ///< where it jumps or returns to is on another stack
  ParksGoroutine,
  PreemptsGoroutine,
  ResumesGoroutine,
};

struct FunctionInfo {
  std::string name;
  std::string binary;  ///< the file name; empty for an Absence
  Role role = Role::Ordinary;
  bool shown = true;       ///< it passes the filter
  std::string path{};      ///< of the binary
  std::string build_id{};  ///< in hex; empty if there is none

  /// It is named after its address, so it may really be the `.cold` part of another.
  bool is_stripped() const { return name.starts_with(binary + "+0x"); }

  /// Sorts functions alike in every run.
  auto order() const { return std::tie(name, path, build_id); }
};

/// A line of a function or of one inlined copy of it. Line 0 stands for none.
struct CodeLine {
  FunctionId function = 0;
  LineId caller = 0;      ///< the line at which this copy is inlined; 0 in a real function
  std::string_view file;  ///< the full path; empty if unknown
  u32 number = 0;         ///< 0 if unknown
  u32 depth = 0;          ///< how many callers it has
  LineId outermost = 0;   ///< the last of its callers, or else itself
};

/// Functions of one binary that have the same name are one: overloads, inlined copies, and a function and its `.cold`
/// part. Thread-safe, but for `size`.
class FunctionNames {
 public:
  explicit FunctionNames(const Filter& filter);

  /// A function is described by the first recording that runs it. Whether it passes a filter on code can differ
  /// between recordings, and so can its build id. This tells whether nothing but the build id does.
  static bool is_same_in_any_order(const Filter& filter) { return filter.symbols.empty() && filter.dsos.empty(); }

  const FunctionInfo& operator[](FunctionId id) const { return infos_[id]; }
  size_t size() const { return infos_.size(); }

  const CodeLine& line(LineId id) const { return lines_[id]; }

  /// `describe` gives the FunctionInfo of one that is new. `binary_key` is what tells binaries apart, such as a path.
  template <class Describe>
  FunctionId intern(std::string binary_key, std::string_view name, const Describe& describe) {
    const std::string& key = binary_key.append(1, '\0').append(name);
    const std::lock_guard lock(mutex_);
    if (const auto known = ids_.find(key); known != ids_.end()) return known->second;
    const FunctionId id = infos_.push_back(describe());
    return ids_[key] = id;
  }

  LineId intern_line(FunctionId function, LineId caller, std::string_view file, u32 number);

 private:
  using LineKey = std::tuple<FunctionId, LineId, const char*, u32>;
  struct Hash {
    using is_transparent = void;
    size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
    size_t operator()(const LineKey& key) const;
  };

  StableVector<FunctionInfo> infos_;
  StableVector<CodeLine> lines_;

  std::mutex mutex_;  ///< for appending to those, and for what follows
  std::unordered_map<std::string, FunctionId> ids_;
  std::unordered_map<LineKey, LineId, Hash> line_ids_;
  std::unordered_set<std::string, Hash, std::equal_to<>> files_;
};

}  // namespace ptdecode
