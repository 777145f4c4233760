#pragma once

#include <string>

#include "decoder/code/instruction.h"

namespace ptdecode::script {

/// The first instruction of `code`, in AT&T syntax on x86; "(bad)" if there is none. Thread-safe. Throws
/// std::runtime_error if the instruction is Arm's and Capstone is not installed.
std::string disassemble(Bytes code, Isa isa, u64 address);

}  // namespace ptdecode::script
