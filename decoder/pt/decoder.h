#pragma once

#include "decoder/flow/chunk_decoder.h"
#include "decoder/flow/stream.h"
#include "decoder/pt/config.h"

namespace ptdecode::pt {

/// Decodes one queue of Intel PT. The context must outlive the result.
std::unique_ptr<ChunkDecoder> make_decoder(Config config, Stream stream, const Context& context);

}  // namespace ptdecode::pt
