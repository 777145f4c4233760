// What a decoder needs to know of one machine instruction.
#pragma once

#include "decoder/bytes.h"

namespace ptdecode {

enum class Isa : u8 { X64, X32, X16, A64, A32, T32 };

enum class BranchKind : u8 {
  None,
  Conditional,
  Jump,
  Call,
  Return,
  IndirectJump,
  IndirectCall,
  Syscall,
  Sysret,
  Interrupt,  ///< INT n and its kin
  InterruptReturn,
  VmEntry,
  Barrier,  ///< Arm: no branch, but it has an atom (ISB)
};

/// Sample flags, with the values of perf's dlfilter interface.
enum Flag : u16 {
  kBranch = 1 << 0,
  kCall = 1 << 1,
  kReturn = 1 << 2,
  kConditional = 1 << 3,
  kSyscallRet = 1 << 4,
  kAsync = 1 << 5,
  kInterrupt = 1 << 6,
  kTxAbort = 1 << 7,
  kTraceBegin = 1 << 8,
  kTraceEnd = 1 << 9,
  kInTx = 1 << 10,
  kVmEntry = 1 << 11,
  kVmExit = 1 << 12,
  kInterruptsOff = 1 << 13,
  kInterruptsToggle = 1 << 14,
};

inline constexpr u16 kFlagsOfKind[] = {
    0,
    kBranch | kConditional,
    kBranch,
    kBranch | kCall,
    kBranch | kReturn,
    kBranch,
    kBranch | kCall,
    kBranch | kCall | kSyscallRet,
    kBranch | kReturn | kSyscallRet,
    kBranch | kCall | kInterrupt,
    kBranch | kReturn | kInterrupt,
    kBranch | kCall | kVmEntry,
    0,
};

constexpr u16 flags_of(BranchKind kind) { return kFlagsOfKind[static_cast<u8>(kind)]; }

/// Whether the instruction itself says where it branches to.
constexpr bool is_direct(BranchKind kind) { return kind >= BranchKind::Conditional && kind <= BranchKind::Call; }

enum Trait : u8 {
  kEmulatedPtwrite = 1 << 0,  ///< x86: the jump over perf's marker; the next 64 TNT bits are a payload
  kCallsNext = 1 << 1,        ///< x86: a call to the next instruction, which no return matches
  kExchanges = 1 << 2,        ///< Arm: a direct branch between A32 and T32
  kWaits = 1 << 3,            ///< Arm: WFI or WFE, a Barrier to which only some trace units give an atom
};

struct Instruction {
  u8 length = 0;  ///< 0 if the bytes are no instruction, or too few
  BranchKind kind = BranchKind::None;
  u8 traits = 0;
  i32 displacement = 0;  ///< of a direct branch's target, from the end of the instruction
};

Instruction decode_x86(Bytes code, Isa isa);

/// `offset` is the instruction's place in its file, which is aligned like its address.
Instruction decode_arm(Bytes code, Isa isa, u64 offset);

inline Instruction decode_instruction(Bytes code, Isa isa, u64 offset) {
  return isa < Isa::A64 ? decode_x86(code, isa) : decode_arm(code, isa, offset);
}

}  // namespace ptdecode
