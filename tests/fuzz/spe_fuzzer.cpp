// Arm SPE packets, decoded whole and in chunks, and listed.
#include "decoder/spe/spe_decoder.h"
#include "tests/fuzz/trace_input.h"
#include "tests/support/samples.h"

namespace ptdecode::fuzz {
namespace {

/// SPE reads no code, so any will do.
const std::deque<Scene>& scenes() {
  static const std::deque<Scene> all = open_scenes({"etm4-raytrace"});
  return all;
}

std::vector<Operation> operations_of(const spe::Decoder& decoder) {
  static BlockCache cache;
  static FlowBuilder builder(cache);
  std::vector<Operation> all;
  Flow flow;
  for (size_t chunk = 0; chunk < decoder.chunk_count(); ++chunk) {
    const std::shared_ptr<const Seam> entry = flow.exit;
    require(decoder.decode(chunk, entry.get(), builder, flow), "a chunk decodes");
    all.insert(all.end(), flow.operations.begin(), flow.operations.end());
  }
  return all;
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (const char* name : {"spe-cpu", "spe-thread", "spe-version2"}) {
    const Trace trace = test::open_case(name);
    const PerfData& data = session_of(trace).data();
    std::vector<u8> bytes(std::min<u64>(data.aux_buffers().front().size, 1500));
    data.source().read(data.aux_buffers().front().file_offset, bytes);
    const Head head{.options = 0x1f};
    all.push_back(std::string(reinterpret_cast<const char*>(&head), sizeof head).append(as_text(bytes)));
  }
  return all;
}

void test_one(Bytes bytes) {
  const TraceInput input(bytes, scenes());
  if (input.trace.empty()) return;
  spe::Options options{.ends = {input.option(0), input.option(1)},
                       .source_codes = spe::source_codes_of(input.option(2) ? 0x410fd0c0 : input.head.changes[0]),
                       .timed = input.option(3),
                       .by_context_packets = input.option(4)};
  const spe::Decoder whole(input.stream(1), input, options);
  options.chunk_bytes = input.head.chunk_bytes + 1;
  const spe::Decoder in_chunks(input.stream(1), input, options);
  require_same_flow(whole, in_chunks);
  require(operations_of(whole) == operations_of(in_chunks), "chunks of any size give the same operations");

  in_chunks.excerpt(input.head.changes[1] % input.trace.size(), input.trace.size());
  spe::habits_of(input.stream(1));
  spe::list_packets(input.stream(1), [&](u64 position, std::string_view /*packet*/) {
    require(position < input.trace.size(), "a packet is in the trace");
  });
}

}  // namespace ptdecode::fuzz
