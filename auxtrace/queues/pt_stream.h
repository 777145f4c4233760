#pragma once

#include <functional>
#include <map>

#include "auxtrace/queues/aux_buffer.h"
#include "decoder/flow/stream.h"

namespace ptdecode {

/// The buffers of each queue, in the order in which they were recorded.
std::map<u32, std::vector<AuxBuffer>> group_by_queue(std::span<const AuxBuffer> buffers);

/// Joins one queue's Intel PT buffers so that no byte comes twice and a packet can straddle two. `overlapping` is
/// for snapshots and samples. `describe` gives a buffer's extent its times and thread.
Stream assemble_pt_stream(const ByteSource& source, std::span<const AuxBuffer> buffers, bool overlapping,
                          const std::function<Extent(const AuxBuffer&)>& describe);

}  // namespace ptdecode
