// A capture is a directory with a file of 64-bit words for each thread: "main" for the first, the host's thread id
// for the others. A word is tag << 48 | value. A string is a length word, then the bytes padded to whole words.
#pragma once

#include <cstdint>

namespace ptdecode::sim {

// Any tag from 1 to below Start is an executed block: the tag counts its instructions, and the value is its address,
// with bit 0 set for T32.
enum class Tag : uint16_t {
  End = 0,
  Start = 0xfff0,  // the address of the program's code; then its path, and the root that holds its loader
  StackPointer,    // its value on entry to the next block, if it changed
  Syscall,         // a Syscall value. The tags below say what the call did.
  Mmap,            // the address of an executable mapping; then the file's path
  Munmap,          // the address; then a length word
  Thread,          // the name of the new thread's file
  Fork,            // the name of the new process's file
  Exec,            // then the path
  Jit,             // the address of generated code; then the code and its name, as strings
  Fault,           // not a call's: the address at which a signal killed the process. Nothing after it counts.
};

enum class Syscall : uint8_t { None, Other, Exit, ExitGroup, Wait, Read, Sleep, Sigreturn };

constexpr int kTagShift = 48;
constexpr uint64_t kValueMask = (uint64_t{1} << kTagShift) - 1;

}  // namespace ptdecode::sim
