// Questions that only the code ahead of the walker answers. They are rare, so they read the bytes, not the block cache,
// and leave the flow alone.
#pragma once

#include "decoder/code/instruction.h"
#include "decoder/flow/context.h"

namespace ptdecode::pt {

/// The instructions that run from an address on without a packet: up to the first conditional or indirect branch.
class CodeAhead {
 public:
  CodeAhead(const Context& context, SpaceId space, Isa isa, u64 start)
      : context_(context), space_(space), isa_(isa), start_(start) {}

  bool reaches(u64 address) const;

  /// The address after the first MOV to CR3. 0 if there is none, or if the instructions end in a change of privilege:
  /// a kernel that isolates its page tables writes CR3 just before each return to user space.
  u64 after_cr3_write() const;

 private:
  /// Calls `visit(address, instruction, bytes)` for each, the closing branch too.
  template <class Visit>
  void for_each(Visit&& visit) const;

  const Context& context_;
  SpaceId space_;
  Isa isa_;
  u64 start_;
};

/// Whether only a packet can tell where such an instruction goes.
constexpr bool needs_packet(BranchKind kind) {
  return kind != BranchKind::None && kind != BranchKind::Jump && kind != BranchKind::Call;
}

constexpr bool changes_privilege(BranchKind kind) { return kind >= BranchKind::Syscall && kind <= BranchKind::VmEntry; }

}  // namespace ptdecode::pt
