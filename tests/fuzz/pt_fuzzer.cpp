// Intel PT packets, decoded whole and in chunks.
#include "decoder/pt/decoder.h"
#include "decoder/pt/packet.h"
#include "session/formats/pt_info.h"
#include "tests/fuzz/trace_input.h"

namespace ptdecode::fuzz {
namespace {

const std::deque<Scene>& scenes() {
  static const std::deque<Scene> all =
      open_scenes({"pt-raytrace", "pt-thread", "pt-cyc", "pt-deferred", "pt-overflow", "pt-tsx", "pt-ptwrite",
                   "pt-power", "pt-i386", "pt-kernel-kaslr", "guests/kernel", "guests/code"});
  return all;
}

pt::Config config_of(const TraceInput& input) {
  const PtInfo info = read_pt_info(input.scene->data());
  pt::Config config = info.config;
  config.timed = info.timed != input.option(0);
  config.cyc ^= input.option(1);
  config.cyc_threshold = config.cyc && input.option(2);
  config.count_cycles = input.option(3);
  config.iflag = input.option(4);
  config.errata = {input.option(5), input.option(5)};
  config.depth = !input.option(6) ? pt::Depth::Walk : input.option(7) ? pt::Depth::Psbs : pt::Depth::Packets;
  config.branches = !input.option(8);
  if (input.option(9)) config.filtered_out = [](u64 address, const Mapping*) { return (address & 0x40) != 0; };
  config.mtc_shift ^= input.head.changes[0] & 0xf;
  config.nonturbo_ratio ^= input.head.changes[0] >> 4 & 0xff;
  config.ctc_denominator ^= input.head.changes[0] >> 12;
  config.ctc_numerator ^= input.head.changes[1];
  return config;
}

}  // namespace

std::vector<std::string> seeds() { return trace_seeds(scenes(), "\x02\x82\x02\x82\x02\x82\x02\x82", 600); }

void test_one(Bytes bytes) {
  TraceInput input(bytes, scenes());
  if (input.trace.empty()) return;
  if (input.option(10)) input.set_switch_address(input.head.patch_address);

  pt::PacketParser parser;
  for (Bytes rest = input.trace; !rest.empty();) {
    const size_t size = parser.parse(rest).size;
    require(size != 0, "parsing a packet makes progress");
    rest = rest.subspan(std::min(size, rest.size()));
  }

  pt::Config config = config_of(input);
  const auto whole = pt::make_decoder(config, input.stream(1), input);
  config.chunk_bytes = input.head.chunk_bytes + 1;
  require_same_flow(*whole, *pt::make_decoder(config, input.stream(1), input));
}

}  // namespace ptdecode::fuzz
