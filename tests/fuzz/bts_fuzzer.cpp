// Intel BTS records, decoded whole and in chunks.
#include "decoder/bts/bts_decoder.h"
#include "tests/fuzz/trace_input.h"

namespace ptdecode::fuzz {
namespace {

constexpr u64 kRecord = sizeof(BtsRecord);

const std::deque<Scene>& scenes() {
  static const std::deque<Scene> all = open_scenes({"bts-raytrace", "bts-quirks"});
  return all;
}

}  // namespace

std::vector<std::string> seeds() { return trace_seeds(scenes(), "", 50 * kRecord); }

void test_one(Bytes bytes) {
  const TraceInput input(bytes, scenes());
  std::vector<BtsRecord> records(input.trace.size() / kRecord);
  if (records.empty()) return;
  std::memcpy(records.data(), input.trace.data(), records.size() * kRecord);
  const auto earlier = std::span(records).first(input.head.changes[0] % records.size());
  const auto later = std::span(records).subspan(earlier.size());
  const size_t repeated = bts_overlap(earlier, later);
  require(std::ranges::equal(earlier.last(repeated), later.first(repeated)), "an overlap repeats");

  const bool snapshots = input.option(0);
  require_same_flow(BtsDecoder(input.stream(kRecord), input, 1 << 20, snapshots),
                    BtsDecoder(input.stream(kRecord), input, (input.head.chunk_bytes + 1) * 4, snapshots));
}

}  // namespace ptdecode::fuzz
