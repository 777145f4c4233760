#include "analysis/stacks/tree_builder.h"

#include <algorithm>
#include <utility>

#include "session/session.h"

namespace ptdecode {
namespace {

// When the stacks' own trees have grown by this much, they are merged early. Callers that turn up later then miss
// what came before.
constexpr size_t kMaxNewNodes = 1 << 20;

}  // namespace

void warn_of_full_tree(Session& session) {
  session.warn("there are more than " + std::to_string(TreeBuilder::kMaxNodes) +
               " distinct stacks, so some are cut short; choose less with --time or --tid");
}

void TreeBuilder::Growing::charge_and_ascend(const Style& style, const Stack& stack, size_t index) {
  CallTree::Node& node = tree[top];
  const Cost self = stack.self_of(index);
  const Cost before = style.by_line ? std::exchange(charged[index], self) : Cost{};
  if (style.functions[node.function].shown) node.self += self - before;
  top = node.parent;
}

void TreeBuilder::Growing::descend_from(const Style& style, const Stack& stack, size_t first) {
  if (style.by_line) charged.resize(stack.depth());
  for (size_t index = first; index < stack.depth(); ++index) {
    descend(style, stack.frames()[index]);
    if (style.by_line) charged[index] = stack.self_of(index);
  }
}

void TreeBuilder::Growing::enter(const Style& style, const Stack& stack) {
  if (style.by_line) charged.emplace_back();
  descend(style, stack.top());
}

void TreeBuilder::Growing::leave(const Style& style, const Stack& stack) {
  charge_and_ascend(style, stack, stack.depth() - 1);
  if (style.by_line) charged.pop_back();
}

/// Each piece is a subtree. Its first node stands for the caller of the floor's top frame, whose line may change.
struct TreeBuilder::Sums final : PieceSums {
  CallTree tree;
  std::vector<CallTree::NodeId> firsts;  ///< of each piece, whose nodes follow it; then the tree's size
};

class TreeBuilder::Worker final : public Summariser {
 public:
  explicit Worker(const Style& style) : style_(style) {}

  void begin_flow(std::unique_ptr<PieceSums>& sums) override {
    if (!sums) sums = std::make_unique<Sums>();
    sums_ = static_cast<Sums*>(sums.get());
    sums_->tree.clear();
    sums_->firsts.assign(1, sums_->tree.size());
  }

  void begin_piece(const Stack& stack) override {
    std::swap(growing_.tree, sums_->tree);
    growing_.top = growing_.tree.child(growing_.tree.root(), sums_->firsts.size());
    growing_.descend_from(style_, stack, stack.depth() - 1);
  }

  void enter(const Stack& stack) override { growing_.enter(style_, stack); }
  void leave(const Stack& stack, bool /*whole*/) override { growing_.leave(style_, stack); }
  void leave_line(const Stack& stack) override {
    if (style_.by_line) growing_.charge_and_ascend(style_, stack, stack.depth() - 1);
  }
  void enter_line(const Stack& stack) override {
    if (style_.by_line) growing_.descend(style_, stack.top());
  }

  /// Without lines, an open frame is charged when it ends.
  void end_piece(const Stack& stack, size_t floor, bool /*last_of_slice*/) override {
    for (size_t depth = stack.depth(); style_.by_line && depth >= floor; --depth) {
      growing_.charge_and_ascend(style_, stack, depth - 1);
    }
    std::swap(growing_.tree, sums_->tree);
    sums_->firsts.push_back(sums_->tree.size());
  }

 private:
  Style style_;
  Growing growing_;  ///< within a piece, it has the tree of the sums
  Sums* sums_ = nullptr;
};

std::unique_ptr<Summariser> TreeBuilder::make_summariser() const { return std::make_unique<Worker>(style_); }

template <class Change>
void TreeBuilder::grow(const Stack& stack, const Change& change) {
  Growing& growing = growing_[stack];
  const size_t before = growing.tree.size();
  change(growing);
  new_nodes_ += growing.tree.size() - before;
  if (new_nodes_ >= kMaxNewNodes) merge_all();
}

void TreeBuilder::absorb(const Stack& stack, const PieceSums& sums, u32 piece) {
  const Sums& own = static_cast<const Sums&>(sums);
  const CallTree::NodeId first = own.firsts[piece];
  grow(stack, [&](Growing& growing) {
    if (style_.by_line) {
      growing.charge_and_ascend(style_, stack, stack.depth() - 1);
    } else {
      growing.top = growing.tree[growing.top].parent;
    }
    copies_.assign(1, growing.top);
    for (CallTree::NodeId id = first + 1; id < own.firsts[piece + 1]; ++id) {
      const CallTree::Node& node = own.tree[id];
      copies_.push_back(growing.tree.child(copies_[node.parent - first], node.function, node.line));
      growing.tree[copies_.back()].self += node.self;
    }
  });
}

void TreeBuilder::catch_up(const Stack& stack, size_t floor) {
  grow(stack, [&](Growing& growing) { growing.descend_from(style_, stack, floor - 1); });
}

void TreeBuilder::enter(const Stack& stack) {
  grow(stack, [&](Growing& growing) { growing.enter(style_, stack); });
}

void TreeBuilder::leave(const Stack& stack, bool /*whole*/) { growing_[stack].leave(style_, stack); }

void TreeBuilder::leave_line(const Stack& stack) {
  if (style_.by_line) growing_[stack].charge_and_ascend(style_, stack, stack.depth() - 1);
}

void TreeBuilder::enter_line(const Stack& stack) {
  if (style_.by_line) grow(stack, [&](Growing& growing) { growing.descend(style_, stack.top()); });
}

void TreeBuilder::adopt(const Stack& stack, FunctionId caller) {
  grow(stack, [&](Growing& growing) {
    growing.tree.add_outermost(caller);
    growing.top = growing.tree.root();
  });
}

void TreeBuilder::graft(const Stack& stack, const Stack& later, FunctionId /*callee*/) {
  const Growing scion = std::exchange(growing_[later], {});
  Growing& stock = growing_[stack];
  stock.tree.merge(scion.tree, stock.top);
}

void TreeBuilder::finish(const Stack& stack) {
  Growing& growing = growing_[stack];
  new_nodes_ -= std::min(new_nodes_, growing.tree.size() - CallTree().size());
  merge(growing);
}

/// Leaves only the path to the top frame.
void TreeBuilder::merge(Growing& growing) {
  Growing old = std::exchange(growing, {});
  growing.charged = std::move(old.charged);
  std::vector<CallTree::Node> path;
  for (auto id = old.top; id != old.tree.root(); id = old.tree[id].parent) path.push_back(old.tree[id]);
  for (; !path.empty(); path.pop_back()) {
    growing.top = growing.tree.child(growing.top, path.back().function, path.back().line);
  }

  if (old.tree.size() > merged_.size()) std::swap(old.tree, merged_);
  overflowed_ |= !merged_.merge(old.tree, merged_.root(), kMaxNodes);
}

void TreeBuilder::merge_all() {
  for (Growing& growing : growing_.all()) merge(growing);
  new_nodes_ = 0;
}

}  // namespace ptdecode
