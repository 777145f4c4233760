#include "output/report/call_graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "output/text/colour.h"

namespace ptdecode::report {
namespace {

constexpr size_t kMargin = 12;
constexpr const char* kIndent = "          ";

}  // namespace

CallGraphs::CallGraphs(const Plan& plan, const Table& table)
    : plan_(plan),
      table_(table),
      least_period_(static_cast<u64>(static_cast<long double>(table.count.period) * plan.threshold / 100)) {}

/// `chains` are sorted, longer than `depth`, and alike up to there.
// NOLINTNEXTLINE(misc-no-recursion): as deep as a call chain at most
std::vector<Limb> CallGraphs::grow(std::span<const Chain> chains, size_t depth) const {
  std::vector<Limb> limbs;
  for (auto begin = chains.begin(), end = begin; begin != chains.end(); begin = end) {
    Limb limb{.first = depth};
    for (; end != chains.end() && end->frames[depth] == begin->frames[depth]; ++end) limb.total += end->count;
    if (limb.total.period < least_period_) continue;

    const std::span<const CellId> low = begin->frames;
    const std::span<const CellId> high = end[-1].frames;
    limb.path = {low.begin(), std::mismatch(low.begin(), low.end(), high.begin(), high.end()).first};
    for (; begin != end && begin->frames.size() == limb.path.size(); ++begin) limb.self += begin->count;
    limb.limbs = grow({begin, end}, limb.path.size());
    limbs.push_back(std::move(limb));
  }
  std::sort(limbs.begin(), limbs.end(), [&](const Limb& a, const Limb& b) {
    if (a.total.period != b.total.period) return a.total.period > b.total.period;
    return table_.cells[a.path[depth]] < table_.cells[b.path[depth]];
  });
  return limbs;
}

std::vector<Limb> CallGraphs::tree(const Row& row) const {
  if (row.total.period < least_period_) return {};
  std::vector<Chain> chains;
  chains.reserve(row.tails.size());
  for (const StackTail tail : row.tails) {
    const CountedChain& stack = table_.stacks[tail.stack];
    chains.push_back({std::span(stack.frames).subspan(tail.first), stack.count});
  }
  std::sort(chains.begin(), chains.end(), [](const Chain& a, const Chain& b) {
    return std::lexicographical_compare(a.frames.begin(), a.frames.end(), b.frames.begin(), b.frames.end());
  });
  return grow(chains, 0);
}

std::vector<const Limb*> CallGraphs::ends(const std::vector<Limb>& tree) const {
  std::vector<const Limb*> all;
  all.reserve(tree.size());
  for (const Limb& limb : tree) all.push_back(&limb);
  for (size_t i = 0; i < all.size(); ++i) {
    for (const Limb& limb : all[i]->limbs) all.push_back(&limb);
  }
  std::erase_if(all, [&](const Limb* limb) { return limb->self.samples == 0 || limb->self.period < least_period_; });
  std::stable_sort(all.begin(), all.end(),
                   [](const Limb* a, const Limb* b) { return a->self.period > b->self.period; });
  return all;
}

std::string CallGraphs::value(const Count& count) const {
  if (plan_.graph.value == GraphStyle::Value::Period) return std::to_string(count.period);
  if (plan_.graph.value == GraphStyle::Value::Count) return std::to_string(count.samples);
  const double percent = table_.percent(count.period);
  return coloured(fmt::format("{:.2f}%", percent), plan_.layout.colour ? colour_of_percent(percent) : Colour::None);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as a call chain at most
void CallGraphs::print_limbs(const std::vector<Limb>& limbs, const std::string& margin, std::string& out) const {
  for (const Limb& limb : limbs) {
    const char bar = &limb == &limbs.back() ? ' ' : '|';
    const std::string inner = margin + bar + kIndent;
    out += fmt::format("{0}|{1}\n{0}{2}--{3}--{4}\n", margin, kIndent, bar, value(limb.total),
                       name(limb.path[limb.first]));
    for (const CellId frame : limb.path.subspan(limb.first + 1)) out += inner + name(frame) + '\n';
    print_limbs(limb.limbs, inner, out);
  }
}

void CallGraphs::print_tree(const Row& row, const std::vector<Limb>& tree, std::string& out) const {
  const size_t before = out.size();
  std::string margin(kMargin, ' ');
  // A trunk that carries the whole row needs no figure.
  const bool has_trunk = tree.size() == 1 && tree[0].total.period == row.total.period;
  if (has_trunk) {
    const bool repeats_row = plan_.keys[0].field == Field::Symbol;
    const std::span<const CellId> frames = tree[0].path.subspan(repeats_row ? 1 : 0);
    if (!frames.empty()) {
      out += fmt::format("{0}|\n{0}---{1}\n", margin, name(frames[0]));
      margin += "   ";
      for (const CellId frame : frames.subspan(1)) out += margin + name(frame) + '\n';
    }
  }
  print_limbs(has_trunk ? tree[0].limbs : tree, margin, out);
  if (out.size() != before) out += '\n';
}

void CallGraphs::print(const Row& row, std::string& out) const {
  if (row.tails.empty()) return;
  const std::vector<Limb> limbs = tree(row);
  if (plan_.graph.shape == GraphStyle::Shape::Graph) return print_tree(row, limbs, out);
  for (const Limb* end : ends(limbs)) {
    if (plan_.graph.shape == GraphStyle::Shape::Flat) {
      out += fmt::format("{:{}}{}\n", "", kMargin - 1, value(end->total));
      for (const CellId frame : end->path) out += fmt::format("{:{}}{}\n", "", kMargin + 4, name(frame));
    } else {
      out += value(end->self);
      for (size_t i = 0; i < end->path.size(); ++i) out += (i == 0 ? ' ' : ';') + name(end->path[i]);
    }
    out += '\n';
  }
}

}  // namespace ptdecode::report
