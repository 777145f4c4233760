#include "analysis/annotate/loop_map.h"

#include "analysis/stacks/habits.h"

namespace ptdecode::annotating {
namespace {

/// The instructions of a function that ran, joined as they ran. A call leads to the instruction after it.
class ControlGraph {
 public:
  static constexpr u32 kNone = ~u32{0};

  struct Node {
    u64 offset = 0;
    u64 runs = 0;
    u64 jumped_to = 0;
    bool entry = false;
    bool return_site = false;
    std::vector<u32> successors{};
    std::vector<u32> predecessors{};
    u32 region = kNone;     ///< see LoopMap::Spot
    u32 finished = 0;       ///< its place in postorder: a dominator's is higher
    u32 dominator = kNone;  ///< the immediate one; kNone for a root
  };

  explicit ControlGraph(std::span<const InstructionCounts> instructions) {
    for (const InstructionCounts& each : instructions) {
      if (nodes.empty() || nodes.back().offset != each.at.offset) nodes.push_back({each.at.offset});
      nodes.back().runs += each.cost.instructions;
      nodes.back().entry |= each.entry;
    }
    for (const InstructionCounts& each : instructions) {
      const u32 next = node_at(end_of(each));
      if (next != kNone && each.at.isa > Isa::A64 && calls(each)) nodes[next].return_site = true;
    }
    for (const InstructionCounts& each : instructions) add_jumps(each);
    for (const InstructionCounts& each : instructions) add_way_on(each);
    find_regions();
    find_dominators();
  }

  bool dominates(u32 dominator, u32 node) const {
    while (node != kNone && nodes[node].finished < nodes[dominator].finished) node = nodes[node].dominator;
    return node == dominator;
  }

  std::vector<Node> nodes;
  std::vector<u32> order;  ///< reverse postorder

 private:
  static u64 end_of(const InstructionCounts& each) { return each.at.offset + each.decoded.length; }
  static bool calls(const InstructionCounts& each) { return (flags_of(each.decoded.kind) & kCall) != 0; }

  u32 node_at(u64 offset) const {
    const auto found = std::ranges::lower_bound(nodes, offset, {}, &Node::offset);
    return found != nodes.end() && found->offset == offset ? found - nodes.begin() : kNone;
  }

  void link(const InstructionCounts& from, u32 to) {
    nodes[node_at(from.at.offset)].successors.push_back(to);
    nodes[to].predecessors.push_back(node_at(from.at.offset));
  }

  void add_jumps(const InstructionCounts& each) {
    const auto jump = [&](u32 to, u64 count) {
      if (to == kNone || count == 0) return;
      link(each, to);
      nodes[to].jumped_to += count;
    };
    const BranchKind kind = each.decoded.kind;
    if (kind == BranchKind::Conditional || kind == BranchKind::Jump) {
      jump(node_at(end_of(each) + each.decoded.displacement), each.taken);
    } else if (kind == BranchKind::IndirectJump) {
      for (const auto& [target, count] : each.targets) {
        const u32 to = target.binary == &each.at.binary->original() ? node_at(target.offset) : kNone;
        if (to != kNone && !nodes[to].return_site) jump(to, count);
      }
    }
  }

  /// A call has returned only if jumps do not account for all runs of the next instruction.
  void add_way_on(const InstructionCounts& each) {
    const u32 next = node_at(end_of(each));
    if (next == kNone) return;
    if (calls(each) ? nodes[next].runs > nodes[next].jumped_to : each.cost.instructions > each.taken) link(each, next);
  }

  void find_regions() {
    u32 region = 0;
    for (u32 node = 0; node < nodes.size(); ++node) {
      if (nodes[node].entry) search_from(node, region);
    }
    for (const bool only_sources : {true, false}) {
      for (u32 node = 0; node < nodes.size(); ++node) {
        if (nodes[node].region != kNone || (only_sources && !nodes[node].predecessors.empty())) continue;
        search_from(node, ++region);
      }
    }
    std::ranges::reverse(order);
    for (Node& node : nodes)
      std::erase_if(node.predecessors, [&](u32 from) { return nodes[from].region != node.region; });
  }

  void search_from(u32 root, u32 region) {
    nodes[root].entry = true;
    if (nodes[root].region != kNone) return;
    nodes[root].region = region;
    std::vector<std::pair<u32, size_t>> path{{root, 0}};
    while (!path.empty()) {
      auto& [node, next] = path.back();
      if (next == nodes[node].successors.size()) {
        nodes[node].finished = order.size();
        order.push_back(node);
        path.pop_back();
      } else if (const u32 successor = nodes[node].successors[next++]; nodes[successor].region == kNone) {
        nodes[successor].region = region;
        path.emplace_back(successor, 0);
      }
    }
  }

  /// By Cooper, Harvey and Kennedy's iteration. kNone stands for a node above all roots.
  void find_dominators() {
    std::vector<bool> known(nodes.size());
    for (bool changed = true; changed;) {
      changed = false;
      for (const u32 node : order) {
        std::optional<u32> common;
        if (nodes[node].entry) common = kNone;
        for (const u32 from : nodes[node].predecessors) {
          if (known[from]) common = common ? common_dominator(*common, from) : from;
        }
        changed |= !known[node] || nodes[node].dominator != *common;
        nodes[node].dominator = *common;
        known[node] = true;
      }
    }
  }

  u32 common_dominator(u32 a, u32 b) const {
    while (a != b && a != kNone && b != kNone) {
      u32& lower = nodes[a].finished < nodes[b].finished ? a : b;
      lower = nodes[lower].dominator;
    }
    return a == b ? a : kNone;
  }
};

}  // namespace

void LoopMap::add(std::span<const InstructionCounts> instructions) {
  const ControlGraph graph(instructions);
  std::vector<Spot> spots(graph.nodes.size());
  const size_t before = loops_.size();
  for (const u32 head : graph.order) {
    std::vector<u32> pending = graph.nodes[head].predecessors;
    std::erase_if(pending, [&](u32 from) { return !graph.dominates(head, from); });
    if (pending.empty()) continue;
    const LoopId loop = loops_.size();
    const LoopId parent = std::exchange(spots[head].loop, loop);
    loops_.push_back({graph.nodes[head].offset, parent, parent != kNoLoop ? loops_[parent].depth + 1 : 1});
    spots[head].head = true;
    has_head_at_entry_ |= graph.nodes[head].entry;
    while (!pending.empty()) {
      const u32 node = pending.back();
      pending.pop_back();
      if (std::exchange(spots[node].loop, loop) == loop) continue;
      pending.insert(pending.end(), graph.nodes[node].predecessors.begin(), graph.nodes[node].predecessors.end());
    }
  }
  ++functions_;
  for (size_t node = 0; node < spots.size() && loops_.size() != before; ++node) {
    const ControlGraph::Node& each = graph.nodes[node];
    spots_[{&instructions.front().at.binary->original(), each.offset}] = {spots[node].loop, functions_, each.region,
                                                                          spots[node].head, each.return_site};
  }
}

void LoopMap::add_escapes(const CodeCounts& counts) {
  for (const std::vector<FunctionCounts>* functions : {&counts.functions, &counts.filtered_out}) {
    for (const FunctionCounts& function : *functions) {
      const bool switches = counts.names[function.id].role >= Role::SwitchesStacks;
      if (!switches && !unwinds_stack(counts.names[function.id])) continue;
      for (const BlockCounts& part : function.blocks) {
        const u64 offset = part.offset + counts.blocks[part.edge].start_of(part.first);
        if (part.entry)
          spots_[{&part.binary->original(), offset}].*(switches ? &Spot::switches : &Spot::unwinds) = true;
      }
    }
  }
}

const LoopMap::Spot* LoopMap::find(const Binary& binary, u64 offset) const {
  const auto found = spots_.find({&binary.original(), offset});
  return found != spots_.end() ? &found->second : nullptr;
}

bool LoopMap::has_spots(const Binary& binary, u64 first, u64 last) const {
  const auto found = spots_.lower_bound({&binary.original(), first});
  return found != spots_.end() && found->first.binary == &binary.original() && found->first.offset <= last;
}

bool LoopMap::is_in(const Spot* spot, LoopId loop) const {
  LoopId around = spot != nullptr ? spot->loop : kNoLoop;
  while (around != kNoLoop && around != loop) around = loops_[around].parent;
  return around != kNoLoop;
}

}  // namespace ptdecode::annotating
