// The functions that have run. Nothing here refers to a recording, so several can share the numbers.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "decoder/bytes.h"
#include "ptdecode/filter.h"

namespace ptdecode {

/// Dense, in order of first appearance in the merged flow.
using FunctionId = u32;

/// The first ids stand for the ways in which a thread's time passes unseen. Stacks show them as callees.
enum Absence : FunctionId { kUntraced, kOffCpu, kLostTrace, kAbsences };

struct FunctionInfo {
  /// What the name tells that the flow cannot.
  enum class Role : u8 {
    Ordinary,
    Unknown,          ///< all code of a binary that is in no function
    Loader,           ///< on i386 it enters the function that it has resolved by a return
    SwitchesStacks,   ///< where it jumps or returns to is on another stack
    ResumesUnwinding  ///< its caller has finished cleaning up, and is not where the exception lands
  };

  std::string name;
  std::string binary;
  Role role = Role::Ordinary;
  bool shown = true;  ///< it passes the filter
};

/// Functions of one binary that have the same name are one: overloads, and a function and its `.cold` part.
class FunctionNames {
 public:
  explicit FunctionNames(const Filter& filter) {
    for (const char* name : {"[untraced]", "[off cpu]", "[lost trace]"}) {
      infos_.push_back({name, "", FunctionInfo::Role::Unknown, filter.dsos.empty() && filter.symbols.empty()});
    }
  }

  const FunctionInfo& operator[](FunctionId id) const { return infos_[id]; }
  size_t size() const { return infos_.size(); }

  /// `describe` gives the FunctionInfo of one that is new.
  template <class Describe>
  FunctionId intern(std::string binary_path, std::string_view name, const Describe& describe) {
    const std::string& key = binary_path.append(1, '\0').append(name);
    if (const auto known = ids_.find(key); known != ids_.end()) return known->second;
    infos_.push_back(describe());
    return ids_[key] = infos_.size() - 1;
  }

 private:
  std::vector<FunctionInfo> infos_;
  std::unordered_map<std::string, FunctionId> ids_;
};

}  // namespace ptdecode
