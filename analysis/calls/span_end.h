#pragma once

#include <set>

#include "analysis/common/code_matcher.h"
#include "analysis/stacks/function_names.h"
#include "session/session.h"

namespace ptdecode {

/// The place at which spans start or end, in one recording.
class SpanEnd {
 public:
  /// Throws CannotAnswer if the place names no code, and BadOption if it is malformed.
  SpanEnd(Session& session, const std::string& place);

  bool is_inlined_function() const { return inlined_; }

  /// Whether it is the entry of this function.
  bool is_entry_of(const FunctionNames& names, FunctionId function);

  bool is_ptwrite(u64 payload) const { return payload_ == payload; }

  /// Bit n is set if it is at the block's nth instruction.
  u64 instructions_in(const Layout& layout, Edge edge) {
    const u32 index = edge.block_index();
    if (index >= known_.size() || !known_[index]) [[unlikely]] {
      look_at(edge);
    }
    return masks_[index] | (addresses_.empty() ? 0 : at_addresses(layout, edge));
  }

 private:
  void add_statements(const std::vector<CodeRange>& ranges);
  void look_at(Edge edge);
  u64 at_addresses(const Layout& layout, Edge edge) const;

  BlockCache& blocks_;
  std::optional<u64> payload_;
  std::optional<CodeMatcher> functions_;
  bool inlined_ = false;
  std::set<std::pair<const Binary*, u64>> offsets_;
  std::vector<u64> addresses_;
  std::vector<bool> entries_;  ///< by FunctionId
  std::vector<bool> known_;    ///< by block index, as is `masks_`
  std::vector<u64> masks_;
};

}  // namespace ptdecode
