// The places in which calls spend time, in the terms of the source.
#pragma once

#include <map>
#include <tuple>

#include "analysis/calls/charge_log.h"

namespace ptdecode {

/// Below the root is a node for each kind of time. Below that, functions and lines alternate: a function has its
/// lines, and a line the functions that are called or inlined there.
///
///   root - Running - handle - server.cpp:37 - Reply::grow - server.cpp:28 - vector::assign - ...
///        - Blocked - handle - server.cpp:39 - usleep - ...
///
/// Nothing here refers to a recording, so several can share the tree.
class SourceTree {
 public:
  using NodeId = u32;
  static constexpr NodeId kRoot = 0;

  enum class Level : u8 { Root, Kind, Function, Line };

  struct Node {
    NodeId parent = kRoot;
    Level level = Level::Root;
    Cause::Kind kind = Cause::Kind::Running;
    Cause::Frame frame;  ///< of a function, without its file and line; of a line, whole
    std::vector<NodeId> children;
  };

  const Node& operator[](NodeId id) const { return nodes_[id]; }
  size_t size() const { return nodes_.size(); }

  NodeId kind_node(Cause::Kind kind);

  /// Adds the frame's function and its line below a kind or a line, and returns the line. A function that is on the
  /// path already is not added again, so the levels of a recursion are one node.
  NodeId line_node(NodeId parent, const Cause::Frame& frame);

  /// Whether `node` is `ancestor` or lies below it.
  bool holds(NodeId ancestor, NodeId node) const;

 private:
  NodeId child(NodeId parent, Level level, const std::string& name, u32 number, const Cause::Frame& frame);

  std::vector<Node> nodes_{Node{}};
  std::map<std::tuple<NodeId, std::string, u32>, NodeId> ids_;
};

/// Time that was spent at a node, and not below it.
struct NodeTime {
  SourceTree::NodeId node;
  double time;
};

/// Looks up the Charges of one recording.
class ChargeLocator {
 public:
  ChargeLocator(Session& session, const ChargeLog& log, SourceTree& tree) : session_(session), log_(log), tree_(tree) {}

  /// `inlined_root` is the name of the function that was timed, if that is inlined: paths start there.
  std::vector<NodeTime> locate(std::span<const Charge> charges, u64 duration, const std::string& inlined_root);

 private:
  using NodeId = SourceTree::NodeId;
  struct Key {
    u64 place;
    u32 detail;

    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    size_t operator()(const Key& key) const { return key.place * 31 + key.detail; }
  };

  const std::vector<NodeTime>& shares_of(const Charge& charge);
  NodeId node_of(ChainId chain, Cause::Kind kind);
  NodeId below(NodeId parent, BlockId id, unsigned instruction);
  u32 frames_at(BlockId id, unsigned instruction);

  Session& session_;
  const ChargeLog& log_;
  SourceTree& tree_;
  std::string root_;
  std::unordered_map<Key, std::vector<NodeTime>, KeyHash> shares_;  ///< of a charge's time; they add up to 1
  std::unordered_map<Key, NodeId, KeyHash> chains_;                 ///< by chain and kind
  std::unordered_map<Key, NodeId, KeyHash> below_;                  ///< by parent and list of frames

  // One instruction is reached by many chains, and its neighbours mostly have the same frames.
  std::vector<std::vector<Cause::Frame>> frame_lists_;
  std::unordered_map<BlockId, std::vector<u32>> lists_of_blocks_;  ///< an index in `frame_lists_` for each instruction
};

}  // namespace ptdecode
