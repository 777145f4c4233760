#pragma once

#include "analysis/stacks/call_tree.h"
#include "analysis/stacks/summing_observer.h"

namespace ptdecode {

class Session;

/// For when there are more than TreeBuilder::kMaxNodes distinct stacks.
void warn_of_full_tree(Session& session);

/// Grows a tree for each stack, because its callers may turn up later, and merges it into one when the stack ends.
class TreeBuilder final : public SummingObserver {
 public:
  /// Of the merged tree; they take 48 bytes each.
  static constexpr size_t kMaxNodes = 1 << 22;

  /// `by_line` needs StackDetail::lines.
  explicit TreeBuilder(const FunctionNames& functions, bool by_line = false) : style_{functions, by_line} {}

  void enter(const Stack& stack) override;
  void leave(const Stack& stack, bool whole) override;
  void leave_line(const Stack& stack) override;
  void enter_line(const Stack& stack) override;
  void adopt(const Stack& stack, FunctionId caller) override;
  void graft(const Stack& stack, const Stack& later, FunctionId callee) override;
  void finish(const Stack& stack) override;

  std::unique_ptr<Summariser> make_summariser() const override;
  void absorb(const Stack& stack, const PieceSums& sums, u32 piece) override;
  void catch_up(const Stack& stack, size_t floor) override;

  CallTree& tree() { return merged_; }

  /// Whether there were more than kMaxNodes distinct stacks.
  bool overflowed() const { return overflowed_; }

 private:
  class Worker;
  struct Sums;

  struct Style {
    const FunctionNames& functions;
    bool by_line;
  };

  /// A tree, and the node of a stack's top frame in it.
  struct Growing {
    CallTree tree;
    CallTree::NodeId top = tree.root();
    std::vector<Cost> charged;  ///< by line only: what of each frame's own cost is in the tree already

    void descend(const Style& style, const Frame& frame) {
      top = tree.child(top, frame.function, style.by_line ? frame.line : 0);
    }

    /// Charges the top node with the own cost of frame `index`, as far as it has not been yet.
    void charge_and_ascend(const Style& style, const Stack& stack, size_t index);

    /// Frames from `first` on have cost nothing that is not in the tree. Descends to the top one.
    void descend_from(const Style& style, const Stack& stack, size_t first);

    void enter(const Style& style, const Stack& stack);
    void leave(const Style& style, const Stack& stack);
  };

  template <class Change>
  void grow(const Stack& stack, const Change& change);
  void merge(Growing& growing);
  void merge_all();

  Style style_;
  PerStack<Growing> growing_;
  size_t new_nodes_ = 0;                  ///< since the last `merge_all`
  std::vector<CallTree::NodeId> copies_;  ///< of the nodes of the piece that is being absorbed
  CallTree merged_;
  bool overflowed_ = false;
};

}  // namespace ptdecode
