// Which function each block belongs to.
#pragma once

#include <unordered_map>

#include "analysis/common/sample_filter.h"
#include "decoder/flow/layout.h"

namespace ptdecode {

/// Dense, in order of first appearance in the merged flow.
using FunctionId = u32;

/// The first ids stand for the ways in which a thread's time passes unseen. Stacks show them as callees.
enum Absence : FunctionId { kUntraced, kOffCpu, kLostTrace, kAbsences };

struct FunctionInfo {
  /// What the name tells that the flow cannot.
  enum class Role : u8 {
    Ordinary,
    Unknown,          ///< all code of a binary that is in no function
    Loader,           ///< on i386 it enters the function that it has resolved by a return
    SwitchesStacks,   ///< where it jumps or returns to is on another stack
    ResumesUnwinding  ///< its caller has finished cleaning up, and is not where the exception lands
  };

  std::string name;
  std::string binary;
  Role role = Role::Ordinary;
  bool shown = true;  ///< it passes the filter
};

/// What a branch means for a stack.
enum class Transfer : u8 { Jump, IndirectJump, Call, Return, Trap, TrapReturn };

Transfer transfer_of(u16 flags);

/// All that the tracker needs to know of a block or, without the last four members, of an address.
struct Site {
  FunctionId function = 0;
  bool entry : 1 = false;      ///< the function starts here
  bool straddles : 1 = false;  ///< the block runs on into another function
  u8 count = 0;                ///< instructions
  Transfer transfer = Transfer::Jump;
  u8 stops = 0;  ///< bit 0 or, if the edge is taken, bit 1 says that there is work even if the function stays
};

/// Functions of one binary that have the same name are one: overloads, and a function and its `.cold` part.
class Functions {
 public:
  Functions(const Timeline& timeline, Blocks blocks, const Filter& filter);

  const FunctionInfo& operator[](FunctionId id) const { return infos_[id]; }
  size_t size() const { return infos_.size(); }

  Site site(Edge edge, const Layout& layout) {
    const u32 index = edge.block_index();
    if (index < sites_.size() && sites_[index].count != 0) [[likely]] {
      return sites_[index];
    }
    return add_site(edge, layout);
  }

  Site site(SpaceId space, u64 address);

  /// Of a block that has been seen.
  FunctionId function_of(Edge edge) const { return sites_[edge.block_index()].function; }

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
    u64 address = 0;
    Site site;
  };
  static constexpr unsigned kRecentBits = 12;

  Site add_site(Edge edge, const Layout& layout);
  Site site_in(const Mapping* mapping, u64 address);
  Extent find_extent(const Mapping& mapping, u64 offset);
  FunctionId intern(const Mapping* mapping, const Function& function);
  bool passes(const Mapping* mapping, const Function& function) const;

  const Timeline& timeline_;
  Blocks blocks_;
  SampleFilter filter_;
  std::vector<FunctionInfo> infos_;
  std::unordered_map<std::string, FunctionId> ids_;  ///< by binary and name
  std::vector<Site> sites_;                          ///< by block index
  std::vector<Recent> recent_;
  Extent extent_;  ///< the last that was looked up
};

}  // namespace ptdecode
