#include "analysis/counts/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "session/perfdata/perf_data.h"

namespace ptdecode::counts {
namespace {

constexpr u64 kPiece = 1 << 16;

std::string canonical_form(XXH128_hash_t hash) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, hash);
  return {std::begin(canonical.digest), std::end(canonical.digest)};
}

}  // namespace

std::string hash_of(std::string_view bytes) { return canonical_form(XXH3_128bits(bytes.data(), bytes.size())); }

std::string hash_of(const PerfData& data) {
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  for (size_t number = 0; number < data.record_count(); ++number) {
    const Record record = data.record(number);
    if (record.type != 0) XXH3_128bits_update(&state, record.body.data(), record.body.size());  // not a time mark
  }
  std::vector<u8> piece;
  for (const AuxBuffer& buffer : data.aux_buffers()) {
    XXH3_128bits_update(&state, &buffer.reference, sizeof buffer.reference);
    for (u64 done = 0; done < buffer.size; done += piece.size()) {
      piece.resize(std::min(kPiece, buffer.size - done));
      data.source().read(buffer.file_offset + done, piece);
      XXH3_128bits_update(&state, piece.data(), piece.size());
    }
  }
  return canonical_form(XXH3_128bits_digest(&state));
}

}  // namespace ptdecode::counts
