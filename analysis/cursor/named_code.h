// Addresses and stacks as people read them.
#pragma once

#include "ptdecode/cursor.h"
#include "session/session.h"

namespace ptdecode {

/// Its views live as long as the session.
struct NamedCode {
  u64 address = 0;
  std::string_view binary{};    ///< the file name; empty if no code is mapped there
  std::string_view function{};  ///< empty if unknown
  std::string_view file{};      ///< likewise
  u32 line = 0;
  bool inlined = false;
  bool stub = false;  ///< part of a PLT
};

/// At least one: the innermost inlined function first, the real function last.
std::vector<NamedCode> name_code(const Session& session, AddressSpace space, u64 address);

/// The cursor's stack with its inlined functions, the innermost first. That one is at `address`, if it is not 0.
std::vector<NamedCode> name_stack(const Session& session, const Cursor& cursor, u64 address = 0);

inline u64 last_address(const BasicBlock& block) { return block.address + std::bit_width(block.starts) - 1; }

inline bool is_system_call(const BasicBlock& block) { return (block.flags & (kSyscallRet | kInterrupt)) != 0; }

}  // namespace ptdecode
