// What a StackProfile holds.
#pragma once

#include "analysis/common/saved_sum.h"
#include "analysis/stacks/call_table.h"
#include "analysis/stacks/call_tree.h"
#include "ptdecode/stack_profile.h"

namespace ptdecode {

inline constexpr saved::Format kStacksFormat{"PTSTACKS", 1, "stacks"};

struct [[gnu::visibility("hidden")]] StackProfile::Data {
  struct BinaryName {
    std::string path;
    std::string file;

    auto operator<=>(const BinaryName&) const = default;
  };

  /// Its build id or, without one, a NUL and its path.
  static std::string key_of(const FunctionInfo& info) {
    return !info.build_id.empty() ? info.build_id : '\0' + info.path;
  }

  /// The id here of a function that was numbered elsewhere.
  FunctionId adopt(const FunctionInfo& info);

  /// The function, with the name that the sum gives its binary.
  FunctionInfo describe(FunctionId id) const;

  /// Gives `result`, which must be new, the functions as `describe` does, under the same ids.
  void describe_all(FunctionNames & result) const;

  /// Adds the rows of the functions that pass the filter, and all stacks.
  void add(const FunctionNames& their_names, const CallTable& their_table, const CallTree& their_tree);

  /// The format is in docs/stacks.md. Equal sums give equal bytes.
  std::string encode() const;
  void decode(std::string_view bytes, const std::string& name);

  saved::Recordings recordings;
  bool timed = false;
  bool inlines = false;
  FunctionNames names{Filter{}};

  /// By key. Of a binary's several paths the least is kept, so that the order of merging makes no difference.
  std::map<std::string, BinaryName> binaries;

  CallTable table;
  CallTree tree;
};

}  // namespace ptdecode
