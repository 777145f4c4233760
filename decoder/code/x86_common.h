#pragma once

#include "decoder/code/instruction.h"

namespace ptdecode {

/// Decodes the 64-bit instructions that make up nearly all compiled code, from a table, because Zydis on the
/// first touch of each block is a third of a short run on a large binary. Gives length 0 for all others.
Instruction decode_common_x64(Bytes code);

/// The APX encodings, which Zydis 4.0 does not know.
Instruction decode_apx(Bytes code);

/// Everything else, and the reference for the table.
Instruction decode_with_zydis(Bytes code, Isa isa);

}  // namespace ptdecode
