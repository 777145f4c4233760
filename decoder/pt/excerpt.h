#pragma once

#include "decoder/flow/excerpt.h"

namespace ptdecode::pt {

/// The bytes [begin, end) of a stream, widened on both sides to a PSB.
Excerpt excerpt_of(const Stream& stream, u64 begin, u64 end);

}  // namespace ptdecode::pt
