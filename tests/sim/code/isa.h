// Instructions, as far as trace hardware cares. Nothing here is shared with the decoder that is being tested.
#pragma once

#include <cstdint>
#include <span>

namespace ptdecode::sim {

enum class Isa : uint8_t { X64, X86, A64, A32, T32 };

enum class Op : uint8_t {
  Plain,
  Rep,
  Xbegin,
  Xend,
  Ptwrite,
  Mwait,
  WriteCr3,
  Barrier,  // ISB
  Wait,     // WFI, WFE
  // The rest are branches. In A32 and T32 any of them can be conditional.
  Cond,
  Jump,
  Call,
  IndirectJump,
  IndirectCall,
  Return,
  Syscall,
  KernelExit,
};

constexpr bool is_branch(Op op) { return op >= Op::Cond; }
constexpr bool is_direct(Op op) { return op == Op::Cond || op == Op::Jump || op == Op::Call; }
constexpr bool is_call(Op op) { return op == Op::Call || op == Op::IndirectCall; }
constexpr bool is_arm(Isa isa) { return isa >= Isa::A64; }
constexpr bool is_64_bit(Isa isa) { return isa == Isa::X64 || isa == Isa::A64; }

enum class Access : uint8_t { None, Load, Store };

// Addresses are link-time ones.
struct Insn {
  uint64_t address = 0;
  uint64_t target = 0;  // of a direct branch
  uint8_t size = 0;
  Op op = Op::Plain;
  uint8_t opcode = 0;            // x86 only
  Access access = Access::None;  // A64 only

  uint64_t end() const { return address + size; }
};

// A run-time address, and how the code there is to be read.
struct Pc {
  uint64_t address = 0;
  Isa isa = Isa::X64;

  bool operator==(const Pc&) const = default;
};

Insn decode_x86(Isa isa, std::span<const uint8_t> code, uint64_t address);
Insn decode_arm(Isa isa, std::span<const uint8_t> code, uint64_t address);

}  // namespace ptdecode::sim
