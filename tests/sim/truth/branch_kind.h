#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ptdecode::sim {

enum class BranchKind : uint8_t {
  Conditional,
  Jump,
  Call,
  Return,
  Syscall,     // `to` is 0 unless the kernel is traced
  Interrupt,   // `from` is the instruction that it came before; `to` is 0 unless the kernel is traced
  KernelExit,  // SYSRET or IRET
  Abort,       // of a transaction; `from` did not complete
  Begin,       // tracing starts or resumes; `from` is 0
};

// The spelling in branches.txt.
constexpr std::array<std::string_view, 9> kBranchKindNames = {"jcc",       "jmp",  "call",  "return", "syscall",
                                                              "interrupt", "exit", "abort", "begin"};

}  // namespace ptdecode::sim
