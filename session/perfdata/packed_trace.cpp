#include "session/perfdata/packed_trace.h"

#include <zstd.h>

#include <algorithm>

#include "session/perfdata/decompressor.h"

namespace ptdecode {

bool is_packed_trace(const Storage& storage, perf_file::Section payload) {
  return payload.size >= sizeof(u32) && storage.read_at<u32>(payload.offset) == ZSTD_MAGICNUMBER;
}

UnpackedTrace unpack_trace(Storage& storage, perf_file::Section payload) {
  constexpr u64 kReadSize = 1 << 17;
  const std::unique_ptr<Decompressor> decompressor = Decompressor::zstd();
  UnpackedTrace trace{{storage.size(), 0}};
  std::vector<u8> packed;
  for (u64 done = 0; done < payload.size && trace.intact; done += packed.size()) {
    packed.resize(std::min(kReadSize, payload.size - done));
    storage.read(payload.offset + done, packed);
    trace.intact = decompressor->feed(packed, [&](Bytes bytes) { trace.section.size += storage.spool(bytes).size; });
  }
  trace.intact &= decompressor->complete();
  return trace;
}

}  // namespace ptdecode
