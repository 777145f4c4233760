// A look at each layer of a recording, for people. The text may change between releases.
#pragma once

#include <string_view>

#include "ptdecode/text.h"
#include "ptdecode/trace.h"

namespace ptdecode {

enum class DumpPart {
  Records,  ///< the kernel's, in order of time
  Index,    ///< where the AUX buffers are, and whether the file's own index agrees
  Queues,   ///< the AUX buffers of each
  Packets,
  Flow,  ///< blocks and marks, in order of time
};

/// `decode` applies to the flow; its times choose the chunks that hold them, and a little more. Thread-safe.
void write_dump(const Trace& trace, DumpPart part, const DecodeOptions& decode, const TextSink& sink);

/// Does what the letter `d` of `itrace` asks for, if it is there: writes the packets, and the flow with the records
/// in it, to ./intel_pt.log or, with `d+o`, to `sink`. Throws std::runtime_error if that fails.
void write_debug_log(const Trace& trace, std::string_view itrace, const DecodeOptions& decode, const TextSink& sink);

}  // namespace ptdecode
