#include "analysis/calls/source_tree.h"

#include <algorithm>

#include "analysis/common/system_source.h"

namespace ptdecode {
namespace {

constexpr std::string_view kUnknownFunction = "[unknown]";

bool is_system_binary(const Binary& binary) {
  const std::string& path = binary.name();
  return binary.is_kernel() || path.starts_with('[') || path.starts_with("/lib") ||
         (path.starts_with("/usr/") && path.find("/lib") != path.npos && path.find(".so") != path.npos);
}

/// The real function first, and then those inlined in it.
std::vector<Cause::Frame> source_frames(const Binary& binary, u64 offset) {
  const Function function = binary.function(offset);
  std::vector<SourceLine> lines = binary.lines(offset);
  if (lines.empty()) lines.emplace_back();
  // The symbol is the name that `calls` lists, but only the debug information knows whose part `f.cold` is.
  std::string_view& real = lines.back().function;
  if (function && (real.empty() || function.name.find(".cold") == real.npos)) real = function.name;

  std::vector<Cause::Frame> frames;
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    const bool library = function.stub || is_system_binary(binary) || is_system_source(line->file);
    frames.push_back({std::string(line->function.empty() ? kUnknownFunction : line->function), binary.short_name(),
                      std::string(line->file), line->line, !frames.empty(), library});
  }
  return frames;
}

}  // namespace

const SourceTree::KeptFrame* SourceTree::keep(const Cause::Frame& frame) {
  const auto name_of = [&](const std::string& text, unsigned number) {
    return names_.try_emplace({text, number}, names_.size()).first->second;
  };
  const u32 function = name_of(frame.function, 0);
  const u32 line = name_of(frame.file, frame.line);
  const auto [found, added] = frames_.try_emplace({function, line, frame.binary, frame.inlined, frame.library});
  KeptFrame& kept = found->second;
  if (added) {
    kept = {function, line, {frame.function, frame.binary, "", 0, frame.inlined, frame.library}, {frame, frame}};
    for (const bool inlined : {false, true}) kept.line[inlined].inlined = inlined;
  }
  return &kept;
}

SourceTree::NodeId SourceTree::kind_node(Cause::Kind kind) {
  const NodeId id = child(kRoot, Level::Kind, static_cast<u32>(kind), no_frame_);
  nodes_[id].kind = kind;
  return id;
}

SourceTree::NodeId SourceTree::line_node(NodeId parent, const KeptFrame& frame) {
  const auto is_same = [&](const Node& node) {
    return node.name == frame.function_name && node.level == Level::Function &&
           node.frame->binary == frame.function.binary;
  };
  NodeId function = parent;
  while (function != kRoot && !is_same(nodes_[function])) function = nodes_[function].parent;
  if (function == kRoot || frame.function.function == kUnknownFunction)
    function = child(parent, Level::Function, frame.function_name, frame.function);
  return child(function, Level::Line, frame.line_name, frame.line[nodes_[function].frame->inlined]);
}

bool SourceTree::holds(NodeId ancestor, NodeId node) const {
  while (node > ancestor) node = nodes_[node].parent;
  return node == ancestor;
}

SourceTree::NodeId SourceTree::child(NodeId parent, Level level, u32 name, const Cause::Frame& frame) {
  return children_.get(parent, name, [&] {
    const NodeId id = nodes_.size();
    nodes_[parent].children.push_back(id);
    nodes_.push_back({parent, level, nodes_[parent].kind, name, &frame});
    return id;
  });
}

std::vector<NodeTime> ChargeLocator::locate(std::span<const Charge> charges, u64 duration,
                                            const std::string& inlined_root) {
  if (inlined_root != root_) {
    root_ = inlined_root;
    chain_nodes_.clear();
    below_ = {};
  }
  times_.clear();
  u64 charged = 0;
  for (const Charge& each : charges) {
    charged += each.time;
    const auto time = static_cast<double>(each.time);
    const NodeId caller = node_of(each.label, static_cast<Cause::Kind>(each.kind));
    if (each.block == 0) {
      charge(caller, time);
      continue;
    }
    const u32 end = each.first + each.count;
    u32 first = each.first;
    for (const LineRun* run = line_runs(each.block); first != end; ++run) {
      if (run->end <= first) continue;
      const u32 count = std::min(run->end, end) - first;
      charge(below(caller, run->frames), time * count / each.count);
      first += count;
    }
  }
  // What ran between a gap and the return into the call was on a stack of its own, and has no charges.
  if (charged < duration) charge(tree_.kind_node(Cause::Kind::Lost), static_cast<double>(duration - charged));
  return times_;
}

void ChargeLocator::charge(NodeId node, double time) {
  if (node >= time_slots_.size()) time_slots_.resize(2 * tree_.size());
  u32& slot = time_slots_[node];
  if (slot >= times_.size() || times_[slot].node != node) {
    slot = times_.size();
    times_.push_back({node, 0});
  }
  times_[slot].time += time;
}

SourceTree::NodeId ChargeLocator::node_of(ChainId chain, Cause::Kind kind) {
  std::vector<NodeId>& nodes = chain_nodes_[kind];
  if (nodes.empty()) {
    nodes.resize(log_.chain_count());
    nodes[0] = tree_.kind_node(kind);
  }
  std::vector<ChainId> unknown;
  for (; nodes[chain] == SourceTree::kRoot; chain = log_[chain].caller) unknown.push_back(chain);
  NodeId node = nodes[chain];
  for (; !unknown.empty(); unknown.pop_back()) {
    const BlockId block = log_[unknown.back()].block;
    const LineRun* call = line_runs(block);
    while (call->end != session_.blocks().blocks()[block].count) ++call;
    node = nodes[unknown.back()] = below(node, call->frames);
  }
  return node;
}

/// The first of the block's. It lasts until the next call.
const ChargeLocator::LineRun* ChargeLocator::line_runs(BlockId id) {
  const u32 block_index = Edge(id, false).block_index();
  if (block_index >= first_line_runs_.size()) first_line_runs_.resize(2 * block_index + 1);
  u32& first = first_line_runs_[block_index];
  if (first != 0) return &line_runs_[first];
  first = line_runs_.size();
  const Block& block = session_.blocks().blocks()[id];
  const Image& image = session_.blocks().image(block.image);
  std::vector<Cause::Frame> before;
  const auto place_of = [](const Cause::Frame& frame) { return std::tie(frame.line, frame.function, frame.file); };
  for (u32 index = 0; index < block.count; ++index) {
    std::vector<Cause::Frame> frames =
        source_frames(static_cast<const Binary&>(*image.code), image.begin + block.offset + block.start_of(index));
    if (index == 0 || !std::ranges::equal(frames, before, {}, place_of, place_of)) {
      FrameList list;
      for (const Cause::Frame& frame : frames) list.push_back(tree_.keep(frame));
      const auto [known, added] = frame_list_ids_.try_emplace(std::move(list), frame_lists_.size());
      if (added) frame_lists_.push_back(&known->first);
      line_runs_.push_back({0, known->second});
      before = std::move(frames);
    }
    line_runs_.back().end = index + 1;
  }
  return &line_runs_[first];
}

SourceTree::NodeId ChargeLocator::below(NodeId parent, u32 frames) {
  return below_.get(parent, frames, [&] {
    const FrameList& list = *frame_lists_[frames];
    auto frame = list.begin();
    if (tree_[parent].level == SourceTree::Level::Kind) {
      const auto root = std::ranges::find(list, root_, [](const auto* kept) { return kept->function.function; });
      if (root != list.end()) frame = root;
    }
    NodeId node = parent;
    for (; frame != list.end(); ++frame) node = tree_.line_node(node, **frame);
    return node;
  });
}

}  // namespace ptdecode
