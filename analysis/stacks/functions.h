// Which function each block belongs to.
#pragma once

#include "analysis/common/sample_filter.h"
#include "analysis/stacks/function_names.h"
#include "decoder/flow/layout.h"

namespace ptdecode {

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

/// Finds the functions of one recording, and adds them to `names`.
class Functions {
 public:
  Functions(FunctionNames& names, const Timeline& timeline, Blocks blocks, SampleFilter filter);

  const FunctionNames& names() const { return names_; }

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

  FunctionNames& names_;
  const Timeline& timeline_;
  Blocks blocks_;
  SampleFilter filter_;
  std::vector<Site> sites_;  ///< by block index
  std::vector<Recent> recent_;
  Extent extent_;  ///< the last that was looked up
};

}  // namespace ptdecode
