#include "analysis/calls/source_tree.h"

#include <algorithm>

namespace ptdecode {
namespace {

constexpr std::string_view kUnknownFunction = "[unknown]";

bool is_system_binary(const Binary& binary) {
  const std::string& path = binary.name();
  return binary.is_kernel() || path.starts_with('[') || path.starts_with("/lib") ||
         (path.starts_with("/usr/") && path.find("/lib") != path.npos && path.find(".so") != path.npos);
}

bool is_system_source(std::string_view file) {
  return (file.starts_with("/usr/") && file.find("/include/") != file.npos) || file.starts_with("/usr/lib/") ||
         file.starts_with("/rustc/");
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

SourceTree::NodeId SourceTree::kind_node(Cause::Kind kind) {
  const NodeId id = child(kRoot, Level::Kind, "", static_cast<u32>(kind), {});
  nodes_[id].kind = kind;
  return id;
}

SourceTree::NodeId SourceTree::line_node(NodeId parent, const Cause::Frame& frame) {
  const Cause::Frame whole{frame.function, frame.binary, "", 0, frame.inlined, frame.library};
  NodeId function = parent;
  const auto is_same = [&](const Node& node) {
    return node.level == Level::Function && node.frame.function == frame.function && node.frame.binary == frame.binary;
  };
  while (function != kRoot && !is_same(nodes_[function])) function = nodes_[function].parent;
  if (function == kRoot || frame.function == kUnknownFunction)
    function = child(parent, Level::Function, frame.function, 0, whole);
  Cause::Frame line = frame;
  line.inlined = nodes_[function].frame.inlined;
  return child(function, Level::Line, frame.file, frame.line, line);
}

bool SourceTree::holds(NodeId ancestor, NodeId node) const {
  while (node > ancestor) node = nodes_[node].parent;
  return node == ancestor;
}

SourceTree::NodeId SourceTree::child(NodeId parent, Level level, const std::string& name, u32 number,
                                     const Cause::Frame& frame) {
  const auto [found, added] = ids_.try_emplace({parent, name, number}, nodes_.size());
  if (added) {
    nodes_[parent].children.push_back(found->second);
    nodes_.push_back({parent, level, nodes_[parent].kind, frame});
  }
  return found->second;
}

std::vector<NodeTime> ChargeLocator::locate(std::span<const Charge> charges, u64 duration,
                                            const std::string& inlined_root) {
  if (inlined_root != root_) {
    root_ = inlined_root;
    shares_.clear();
    chains_.clear();
    below_.clear();
  }
  std::vector<NodeTime> times;
  u64 charged = 0;
  for (const Charge& charge : charges) {
    charged += charge.time;
    for (const auto& [node, share] : shares_of(charge))
      times.push_back({node, share * static_cast<double>(charge.time)});
  }
  // What ran between a gap and the return into the call was on a stack of its own, and has no charges.
  if (charged < duration)
    times.push_back({tree_.kind_node(Cause::Kind::Lost), static_cast<double>(duration - charged)});
  return times;
}

const std::vector<NodeTime>& ChargeLocator::shares_of(const Charge& charge) {
  const u32 detail = static_cast<u32>(charge.kind) << 16 | charge.first << 8 | charge.count;
  std::vector<NodeTime>& shares = shares_[{u64{charge.chain} << 32 | charge.block, detail}];
  if (!shares.empty()) return shares;
  const NodeId caller = node_of(charge.chain, charge.kind);
  for (unsigned index = 0; index < charge.count; ++index) {
    const NodeId node = charge.block != 0 ? below(caller, charge.block, charge.first + index) : caller;
    if (shares.empty() || shares.back().node != node) shares.push_back({node, 0});
    shares.back().time += 1.0 / charge.count;
  }
  return shares;
}

SourceTree::NodeId ChargeLocator::node_of(ChainId chain, Cause::Kind kind) {
  std::vector<ChainId> unknown;
  for (; chain != 0 && !chains_.contains({chain, static_cast<u32>(kind)}); chain = log_[chain].caller)
    unknown.push_back(chain);
  NodeId node = chain != 0 ? chains_[{chain, static_cast<u32>(kind)}] : tree_.kind_node(kind);
  for (; !unknown.empty(); unknown.pop_back()) {
    const BlockId block = log_[unknown.back()].block;
    node = chains_[{unknown.back(), static_cast<u32>(kind)}] =
        below(node, block, session_.blocks().blocks()[block].count - 1);
  }
  return node;
}

u32 ChargeLocator::frames_at(BlockId id, unsigned instruction) {
  std::vector<u32>& lists = lists_of_blocks_[id];
  if (!lists.empty()) return lists[instruction];
  const Block& block = session_.blocks().blocks()[id];
  const Image& image = session_.blocks().image(block.image);
  const auto place_of = [](const Cause::Frame& frame) { return std::tie(frame.line, frame.function, frame.file); };
  for (unsigned index = 0; index < block.count; ++index) {
    std::vector<Cause::Frame> frames =
        source_frames(static_cast<const Binary&>(*image.code), image.begin + block.offset + block.start_of(index));
    if (index == 0 || !std::ranges::equal(frames, frame_lists_.back(), {}, place_of, place_of)) {
      frame_lists_.push_back(std::move(frames));
    }
    lists.push_back(frame_lists_.size() - 1);
  }
  return lists[instruction];
}

SourceTree::NodeId ChargeLocator::below(NodeId parent, BlockId id, unsigned instruction) {
  const u32 list = frames_at(id, instruction);
  const auto [known, added] = below_.try_emplace({parent, list});
  if (!added) return known->second;
  const std::vector<Cause::Frame>& frames = frame_lists_[list];
  auto frame = frames.begin();
  if (tree_[parent].level == SourceTree::Level::Kind) {
    const auto root = std::ranges::find(frames, root_, &Cause::Frame::function);
    if (root != frames.end()) frame = root;
  }
  for (; frame != frames.end(); ++frame) parent = tree_.line_node(parent, *frame);
  return known->second = parent;
}

}  // namespace ptdecode
