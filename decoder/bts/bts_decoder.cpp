#include "decoder/bts/bts_decoder.h"

#include <algorithm>
#include <array>
#include <utility>

#include "decoder/flow/repetition.h"

namespace ptdecode {
namespace {

constexpr u64 kRecordSize = sizeof(BtsRecord);
constexpr u64 kWindow = 2048 * kRecordSize;
constexpr u64 kLongestChunk = Flow::kEdgeLimit / 16 * kRecordSize;

// More empty records in a row than the driver pads with. Nothing is known after them.
constexpr u64 kLongestPadding = 256 * kRecordSize;

// Code that runs further than this without a taken branch is taken for a misfit.
constexpr u64 kLongestWalk = 1 << 14;

constexpr unsigned kRouteBits = 13;
constexpr size_t kRouteEdges = 7;

/// Whether execution can go on after a block's end with no record. The kernel's part of a system call may be hidden.
bool can_fall_through(BranchKind kind) {
  return kind <= BranchKind::Conditional || kind == BranchKind::Syscall || kind == BranchKind::Interrupt;
}

/// BTS does not tell the execution mode, so the binary's class stands in for it.
Isa isa_of(const Mapping* mapping) {
  if (mapping == nullptr) return Isa::X64;
  return ByteReader(mapping->code->bytes(0)).text(5) == "\177ELF\1" ? Isa::X32 : Isa::X64;
}

class RecordFollower {
 public:
  RecordFollower(FlowBuilder& builder, const Context& context)
      : builder_(builder), blocks_(builder.blocks()), context_(context), kernel_(context.kernel_start()) {}

  u64 address() const { return address_; }

  /// Execution stands at `address`, or somewhere unknown if that is 0.
  void move_to(u64 address) {
    address_ = address;
    block_ = 0;
    connected_ = address != 0;
  }

  /// The layout may be another.
  void look_again() { block_ = 0; }

  /// Takes records from `at` on for as long as their routes are known, and returns where it stopped.
  const u8* repeat(const u8* at, const u8* end) {
    if (!connected_) return at;
    EdgeArray& edges = builder_.flow().edges;
    edges.reserve_more((end - at) / kRecordSize * kRouteEdges);
    Edge* out = edges.end();
    u32 instructions = builder_.instructions();
    u64 address = address_;
    const u32 epoch = builder_.epoch();
    const u64 kernel = kernel_;
    const Route* const routes = routes_.data();
    const Route* last = nullptr;
    for (; at != end; at += kRecordSize) {
      const auto from = load<u64>(at);
      const auto to = load<u64>(at + sizeof from);
      const Route& route = routes[slot_of(address, from)];
      if (route.start != address || route.from != from || route.epoch != epoch) break;
      if (to - 1 >= kernel - 1 && (to == 0 || from < kernel)) break;  // the trace ends, or enters the kernel
      std::memcpy(out, route.edges.data(), sizeof route.edges);
      out += route.edge_count;
      instructions += route.instructions;
      address = to;
      last = &route;
    }
    if (last == nullptr) return at;
    builder_.commit(out, instructions);
    address_ = address;
    block_ = last->to == address ? last->next : 0;
    return at;
  }

  void take(const BtsRecord& record, u64 file_offset) {
    if (block_ == 0 && connected_) block_ = locate(address_);
    Route route{address_, record.from, record.to, builder_.epoch()};
    const EdgeArray& edges = builder_.flow().edges;
    const u32 first = edges.size();
    const u32 instructions = builder_.instructions();
    if (crosses_into_kernel(record) || !walk_through(record)) return take_unusual(record, file_offset);
    if (edges.size() - first > kRouteEdges) return;
    route.next = block_;
    route.edge_count = edges.size() - first;
    route.instructions = builder_.instructions() - instructions;
    std::memcpy(route.edges.data(), edges.data() + first, sizeof route.edges);
    routes_[slot_of(route.start, route.from)] = route;
  }

  /// What follows does not continue from here. The address stays, as the target of the last edge.
  void forget() {
    block_ = 0;
    connected_ = false;
  }

 private:
  /// The blocks that lie wholly before an address, stored but not yet committed.
  struct Walk {
    BlockId block = 0;  ///< the one that holds the address; 0 if execution cannot have got there
    unsigned byte = 0;  ///< the address's place in it
    Edge* end = nullptr;
    u32 instructions = 0;
  };

  /// A walk that has been made before. Repeating it takes neither a chain of loads nor a branch for each block.
  struct alignas(64) Route {
    u64 start;
    u64 from;
    u64 to;  ///< where the branch went that time
    u32 epoch;
    BlockId next;  ///< the block there, if it is known
    u16 edge_count;
    u16 instructions;
    std::array<Edge, kRouteEdges> edges;
  };

  static size_t slot_of(u64 start, u64 from) {
    return ((start << 16) + from) * 0x9e3779b97f4a7c15 >> (64 - kRouteBits);
  }

  bool crosses_into_kernel(const BtsRecord& record) const { return record.from < kernel_ && record.to >= kernel_; }

  const Mapping* mapping_at(u64 address) const { return context_.find(builder_.layout().task().space, address); }

  BlockId locate(u64 address) {
    if (const BlockId known = builder_.recall(address, isa_)) return known;
    const Mapping* mapping = mapping_at(address);
    if (mapping == nullptr) return 0;
    if (mapping != last_mapping_) isa_ = isa_of(last_mapping_ = mapping);
    return builder_.locate(address, isa_);
  }

  /// Stays inside the image, so that it adds no mark.
  BlockId link_next(BlockId from) {
    const Block& block = blocks_[from];
    const Image& image = builder_.cache().image(block.image);
    return block.offset + block.size < image.end - image.begin ? builder_.follow(from, false) : 0;
  }

  Walk walk_to(u64 address) {
    u64 distance = address - address_;
    if (block_ == 0 || distance > kLongestWalk) return {};
    EdgeArray& edges = builder_.flow().edges;
    edges.reserve_more(distance + kRouteEdges);
    Walk walk{block_, 0, edges.end(), builder_.instructions()};
    while (distance >= blocks_[walk.block].size) {
      const Block& block = blocks_[walk.block];
      if (!can_fall_through(block.kind)) return {};
      *walk.end++ = Edge(walk.block, false);
      walk.instructions += block.count;
      distance -= block.size;
      const BlockId next = block.next[0].load(std::memory_order_acquire);
      walk.block = next != 0 ? next : link_next(walk.block);
      if (walk.block == 0) return {};
    }
    walk.byte = distance;
    return walk;
  }

  /// Adds the edges up to and including the record's branch, if the code fits.
  bool walk_through(const BtsRecord& record) {
    Walk walk = walk_to(record.from);
    const Block& block = blocks_[walk.block];
    if (block.kind == BranchKind::None || walk.byte != block.last() || record.to == 0) return false;
    *walk.end++ = Edge(walk.block, true);
    builder_.commit(walk.end, walk.instructions + block.count);
    address_ = record.to;
    const bool direct =
        is_direct(block.kind) && record.from + (block.size - walk.byte) + block.displacement == record.to;
    block_ = direct ? builder_.follow(walk.block, true) : 0;
    return true;
  }

  /// Adds the instructions before `address`, if the code fits.
  void run_until(u64 address) {
    const Walk walk = walk_to(address);
    if (!blocks_[walk.block].has_start(walk.byte)) return;
    builder_.commit(walk.end, walk.instructions);
    builder_.add_prefix(walk.block, walk.byte);
    address_ = address;
  }

  void take_unusual(const BtsRecord& record, u64 file_offset) {
    const Mapping* mapping = mapping_at(record.from);
    Instruction source;
    if (mapping != nullptr) {
      const u64 offset = mapping->offset_of(record.from);
      source = decode_instruction(mapping->code->bytes(offset), isa_of(mapping), offset);
    }
    if (source.kind == BranchKind::Syscall && walk_through(record)) return;

    // A trace of user space still has the kernel's returns, which go to where the thread was interrupted.
    const bool resumes = record.from >= kernel_ && record.to < kernel_ && (!connected_ || address_ < kernel_);
    run_until(resumes ? record.to : record.from);

    u16 flags = flags_of(source.kind);
    if (record.from == 0 || record.to == 0) {
      flags = kBranch | (record.from == 0 ? kTraceBegin : kTraceEnd);
      source.length = 0;
    } else if (source.length == 0) {
      Mark& error = builder_.mark(MarkKind::Error, address_);
      error.ip = record.from;
      error.addr = file_offset;
      error.payload = static_cast<u64>(ErrorCode::NoInstruction);
      if (!resumes) builder_.lose(ErrorCode::NoInstruction, mapping != nullptr ? mapping->code : nullptr, kRecordSize);
    } else if (crosses_into_kernel(record) && source.kind != BranchKind::Syscall) {
      flags = kBranch | kCall | kAsync | kInterrupt;
      source.length = 0;  // it returns to this instruction
    }
    Mark& branch = builder_.mark(MarkKind::Branch, address_);
    branch.ip = record.from;
    branch.addr = record.to;
    branch.flags = flags;
    branch.length = source.length;
    move_to(record.to);
  }

  FlowBuilder& builder_;
  Blocks blocks_;
  const Context& context_;
  u64 kernel_;
  u64 address_ = 0;
  BlockId block_ = 0;  ///< the one at `address_`, if it has been looked up
  bool connected_ = false;
  Isa isa_ = Isa::X64;
  const Mapping* last_mapping_ = nullptr;
  std::vector<Route> routes_ = std::vector<Route>(1 << kRouteBits);
};

/// The target of the last record before `position`, if execution goes on from there; otherwise 0.
u64 target_before(const Stream& stream, u64 position) {
  for (u64 at = position; position - at < kLongestPadding; at -= kRecordSize) {
    const Extent& extent = stream.extent_at(at);
    if (extent.fresh && extent.position == at) break;
    BtsRecord record;
    stream.read(at - kRecordSize, {reinterpret_cast<u8*>(&record), kRecordSize});
    if (!record.empty()) return record.to;
  }
  return 0;
}

}  // namespace

size_t bts_overlap(std::span<const BtsRecord> earlier, std::span<const BtsRecord> later) {
  return repeated_items(earlier, later);
}

BtsDecoder::BtsDecoder(Stream stream, const Context& context, u64 chunk_bytes, bool snapshots)
    : stream_(std::move(stream)),
      context_(context),
      chunk_bytes_(std::clamp(chunk_bytes / kRecordSize * kRecordSize, kRecordSize, kLongestChunk)),
      snapshots_(snapshots) {}

bool BtsDecoder::decode(size_t chunk, const Seam* /*entry*/, FlowBuilder& builder, Flow& flow) const {
  const auto task_of = [&](const Extent& extent) { return context_.scope(extent.pid, extent.tid, extent.order).task; };
  const u64 begin = chunk * chunk_bytes_;
  const u64 end = std::min(begin + chunk_bytes_, stream_.size());
  builder.start(flow, context_, task_of(stream_.extent_at(begin)), 0, start_tick(chunk));
  flow.trace_bytes = end - begin;

  RecordFollower follower(builder, context_);
  follower.move_to(target_before(stream_, begin));
  std::vector<u8>& window = builder.scratch();
  bool after_padding = false;
  for (u64 position = begin; position < end; position += window.size()) {
    const Extent& extent = stream_.extent_at(position);
    if (position == extent.position) {
      builder.set_task(task_of(extent), follower.address(), extent.order);
      follower.look_again();
      if (extent.after_loss) {
        Mark& error = builder.mark(MarkKind::Error, follower.address());
        error.payload = static_cast<u64>(ErrorCode::LostData);
        error.addr = extent.file_offset;
      }
      if (extent.fresh && position != 0 && (snapshots_ || extent.after_loss))
        builder.mark(MarkKind::Gap, follower.address());
      if (extent.fresh) follower.forget();
    }
    window.resize(std::min({kWindow, end - position, extent.position + extent.size - position}));
    stream_.read(position, window);
    const u64 file_offset = stream_.file_offset(position);
    const u8* const last = window.data() + window.size();
    for (const u8* at = window.data(); at != last; at += kRecordSize) {
      if (!after_padding) at = follower.repeat(at, last);
      if (at == last) break;
      const auto record = load<BtsRecord>(at);
      if (record.empty()) {
        after_padding = true;
        continue;
      }
      const u64 offset = at - window.data();
      if (std::exchange(after_padding, false) && target_before(stream_, position + offset) == 0) follower.forget();
      follower.take(record, file_offset + offset);
    }
  }
  builder.finish(follower.address());
  return true;
}

}  // namespace ptdecode
