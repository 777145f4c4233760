// Which function, inlined function and line each instruction belongs to.
#pragma once

#include <span>

#include "analysis/common/sample_filter.h"
#include "analysis/stacks/function_names.h"
#include "decoder/flow/layout.h"

namespace ptdecode {

/// How finely stacks are followed. Each of these costs time, and the first two read debug information.
struct StackDetail {
  bool inlines = false;       ///< inlined functions are frames, and frames know the lines of their calls
  bool lines = false;         ///< frames always know their line
  bool every_block = false;   ///< for StackObserver::execute
  bool trails = false;        ///< for Stack::trail; not together with `every_block`
  bool count_cycles = false;  ///< for Step::cycles
  u64 chunk_bytes = 0;        ///< for tests

  bool needs_lines() const { return inlines || lines; }
};

/// What a branch means for a stack. From Call on, it matters even if execution stays in the function.
enum class Transfer : u8 {
  Jump,
  IndirectJump,
  Call,
  Return,
  Trap,
  TrapReturn,
  FalseCall,      ///< a call whose return address is thrown away, so really a jump
  RetpolineCall,  ///< a call whose return address is overwritten, so that the return is an indirect jump
};

Transfer transfer_of(u16 flags);

/// Where execution arrives.
struct Target {
  u64 address = 0;
  FunctionId function = 0;  ///< the real one
  LineId line = 0;          ///< in the innermost inlined function; 0 unless StackDetail::needs_lines
  Role role = Role::Ordinary;
  bool entry = false;          ///< the function starts here
  const Edge* edge = nullptr;  ///< the one that runs from here, if that is known
};

/// Instructions of a block that run in the same frame and, with StackDetail::lines, on the same line.
struct BlockPart {
  FunctionId function;
  LineId line;  ///< of its first instruction. A call starts a part, so that its frame knows the call site.
  u8 first;     ///< instructions before it
  u8 byte;      ///< bytes before it
  Role role;
  bool entry : 1;
  bool last : 1;

  Target target(u64 block_address) const { return {block_address + byte, function, line, role, entry}; }
};

/// All that the tracker's hot loop needs to know of a block.
struct Site {
  u32 scope = 0;  ///< equal for blocks that start in the same frame; a FunctionId unless StackDetail::needs_lines
  u8 count = 0;   ///< instructions
  Transfer transfer = Transfer::Jump;
  u8 stops = 0;  ///< bit 0 or, if the edge is taken, bit 1 says that there is work even if the scope stays
  Role role : 5 = Role::Ordinary;
  bool may_return : 1 =
      false;  ///< its indirect jump: 32-bit Arm has many ways to return, not all of which look like it
  bool entry : 1 = false;
  bool has_parts : 1 = false;  ///< its BlockParts say more than this does
};

/// Finds the functions of one recording, and adds them to `names`. Not thread-safe: each worker has its own.
class Functions {
 public:
  Functions(FunctionNames& names, const Timeline& timeline, Blocks blocks, SampleFilter filter, StackDetail detail);

  const FunctionNames& names() const { return names_; }
  const StackDetail& detail() const { return detail_; }
  Blocks blocks() const { return blocks_; }

  Site site(Edge edge, const Layout& layout) {
    const u32 index = edge.block_index();
    if (index < sites_.size() && sites_[index].count != 0) [[likely]] {
      return sites_[index];
    }
    return add_site(edge, layout);
  }

  /// The first of a block whose site has parts. Valid until another block's site is asked for.
  const BlockPart* parts(Edge edge) const { return &parts_[first_parts_[edge.block_index()]]; }

  /// The start of the edge's block, whose site is `site`.
  Target target(const Edge* edge, Site site, u64 address) const {
    if (!site.has_parts) return {address, site.scope, 0, site.role, site.entry, edge};
    const BlockPart& first = *parts(*edge);
    return {address, first.function, first.line, site.role, site.entry, edge};
  }

  Target target(SpaceId space, u64 address);
  Target target_in(const Mapping* mapping, u64 address);

  /// The real function in which a block starts that has been seen.
  FunctionId function_of(Edge edge) const { return target(&edge, sites_[edge.block_index()], 0).function; }

 private:
  struct Extent {
    const Binary* binary = nullptr;
    u64 start = 0;
    u64 end = 0;
    FunctionId id = 0;
    bool has_entry = false;
  };
  struct Recent {
    SpaceId space = kNever;
    Target target;
  };
  static constexpr unsigned kRecentBits = 11;

  Site add_site(Edge edge, const Layout& layout);
  bool add_parts(const Block& block, const Mapping* mapping, u64 address, Transfer transfer);
  LineId line_at(const Mapping* mapping, u64 offset, FunctionId function);
  u32 scope_of(FunctionId function, LineId line);
  Extent find_extent(const Mapping& mapping, u64 offset);
  FunctionId intern(const Mapping* mapping, const Function& function);

  FunctionNames& names_;
  const Timeline& timeline_;
  Blocks blocks_;
  SampleFilter filter_;
  StackDetail detail_;
  std::vector<Site> sites_;       ///< by block index
  std::vector<u32> first_parts_;  ///< by block index, into `parts_`
  std::vector<BlockPart> parts_;
  std::vector<Recent> recent_;
  Extent extent_;  ///< the last that was looked up

  /// The last instruction that was looked up: its lines and their ids, the outermost first. Neighbours share most.
  std::vector<std::pair<SourceLine, LineId>> last_lines_;
};

}  // namespace ptdecode
