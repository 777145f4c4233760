// The places in which calls spend time, in the terms of the source.
#pragma once

#include <array>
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
    u32 name = 0;                         ///< stands for a function's name, or a line's file and number
    const Cause::Frame* frame = nullptr;  ///< of a function, without its file and line; of a line, whole
    std::vector<NodeId> children;
  };

  /// A frame as the tree keeps it: once, however many nodes have it.
  struct KeptFrame {
    u32 function_name;
    u32 line_name;
    Cause::Frame function;
    std::array<Cause::Frame, 2> line;  ///< by whether its function's node is inlined
  };

  SourceTree() = default;
  SourceTree(const SourceTree&) = delete;

  const Node& operator[](NodeId id) const { return nodes_[id]; }
  size_t size() const { return nodes_.size(); }

  const KeptFrame* keep(const Cause::Frame& frame);
  NodeId kind_node(Cause::Kind kind);

  /// Adds the frame's function and its line below a kind or a line, and returns the line. A function that is on the
  /// path already is not added again, so the levels of a recursion are one node.
  NodeId line_node(NodeId parent, const KeptFrame& frame);

  /// Whether `node` is `ancestor` or lies below it.
  bool holds(NodeId ancestor, NodeId node) const;

 private:
  NodeId child(NodeId parent, Level level, u32 name, const Cause::Frame& frame);

  const Cause::Frame no_frame_{};
  std::vector<Node> nodes_{Node{.frame = &no_frame_}};
  IdTable children_;  ///< by parent and name
  std::map<std::pair<std::string, unsigned>, u32> names_;
  std::map<std::tuple<u32, u32, std::string, bool, bool>, KeptFrame> frames_;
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
  using FrameList = std::vector<const SourceTree::KeptFrame*>;

  /// Instructions of a block, up to number `end`, that have the same frames.
  struct LineRun {
    u32 end;
    u32 frames;  ///< in `frame_lists_`
  };

  void charge(NodeId node, double time);
  NodeId node_of(ChainId chain, Cause::Kind kind);
  NodeId below(NodeId parent, u32 frames);
  const LineRun* line_runs(BlockId id);

  Session& session_;
  const ChargeLog& log_;
  SourceTree& tree_;
  std::string root_;
  std::map<Cause::Kind, std::vector<NodeId>> chain_nodes_;  ///< by ChainId; kRoot until known
  IdTable below_;                                           ///< by parent and list of frames

  std::vector<NodeTime> times_;  ///< of the call in hand
  std::vector<u32> time_slots_;  ///< by node: its place in `times_`, if that entry has the node

  // One instruction is reached by many chains, and its neighbours mostly have the same frames.
  std::map<FrameList, u32> frame_list_ids_;
  std::vector<const FrameList*> frame_lists_;
  std::vector<LineRun> line_runs_{LineRun{}};
  std::vector<u32> first_line_runs_;  ///< by block index; 0 until known
};

}  // namespace ptdecode
