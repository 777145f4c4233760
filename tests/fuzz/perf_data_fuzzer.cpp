// A recording in memory: through the reader, the timeline and the decoders, to samples.
#include "session/pipeline/sample_cursor.h"
#include "tests/fuzz/fuzzer.h"

namespace ptdecode::fuzz {
namespace {

constexpr int kBatches = 8;  // a short trace can stand for many samples

}  // namespace

std::vector<std::string> seeds() { return recordings(17 << 10); }

void test_one(Bytes input) {
  const OpenOptions search = corpus_search();
  Session session(PerfData::from_memory(input), {.symfs = search.symfs,
                                                 .directories = search.binaries,
                                                 .build_id_cache = search.build_id_cache,
                                                 .guests = search.guests});
  const PerfData& data = session.data();
  for (size_t number = 0; number < data.record_count(); ++number) {
    require(number == 0 || data.record_time(number - 1) <= data.record_time(number), "records are in order of time");
    if (data.record_type(number) == PERF_RECORD_SAMPLE) data.sample_fields(data.record(number));
  }

  SamplingOptions options{.decode = {.jobs = 1}, .itrace = parse_itrace("i10usycxwpoIeg4l2"), .ipc = true};
  options.sideband_types = kNever;
  SampleCursor cursor(session, options);
  Batch batch;
  for (int i = 0; i < kBatches && cursor.next(batch); ++i) batch.for_each([](const RawSample&) {});
  session.warnings();
}

}  // namespace ptdecode::fuzz
