// Intel PT for a RawDecoder. Warm, cold and by its flow, it must give one answer, also after the code has changed.
#include <fstream>

#include "tests/fuzz/fuzzer.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/paths.h"
#include "tests/support/raw_answers.h"

namespace ptdecode::fuzz {
namespace {

constexpr const char* kCases[] = {"pt-thread", "pt-cyc", "pt-deferred", "pt-overflow", "pt-ptwrite", "pt-tsx"};

/// The trace follows it.
struct Head {
  u8 program = 0;
  u8 model = 0;
  u16 earlier = 0;  ///< the trace from here on is decoded first, as another buffer
  u64 patch_address = 0;
  std::array<u8, 16> patch{};
};

/// The code of a simulated run, by address.
using Memory = std::map<u64, std::string>;

const Memory& memory_of(size_t program) {
  static std::map<size_t, Memory> all;
  const auto [entry, added] = all.try_emplace(program);
  if (!added) return entry->second;
  std::ifstream maps(sim::case_directory(kCases[program]) / "maps.txt");
  for (RawMapping m; maps >> m.path >> std::hex >> m.offset >> m.size >> m.address;) {
    entry->second[m.address] = test::read_file(sim::symfs_path().string() + m.path).substr(m.offset, m.size);
  }
  return entry->second;
}

/// With the head's patch while `patched`.
OpenOptions reading(const Head& head, const bool& patched) {
  const Memory& memory = memory_of(head.program % std::size(kCases));
  return {.read_code = [&](const CodeRequest& request, std::span<std::byte> into) -> size_t {
    const auto after = memory.upper_bound(request.offset);
    if (after == memory.begin()) return 0;
    const auto& [address, code] = *std::prev(after);
    if (request.offset - address >= code.size()) return 0;
    const size_t size = code.copy(reinterpret_cast<char*>(into.data()), into.size(), request.offset - address);
    for (size_t i = 0; patched && i < head.patch.size(); ++i) {
      const u64 place = head.patch_address + i - request.offset;
      if (place < size) into[place] ^= std::byte{head.patch[i]};
    }
    return size;
  }};
}

}  // namespace

std::vector<std::string> seeds() {
  constexpr std::string_view kPsb = "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";
  std::vector<std::string> all;
  for (size_t program = 0; program < std::size(kCases); ++program) {
    const std::string trace = test::read_file(sim::case_directory(kCases[program]) / "trace.pt");
    for (const size_t near : {size_t{0}, trace.size() / 2, trace.size() - 1}) {
      const size_t sync = near == 0 ? 0 : std::min(trace.rfind(kPsb, near), trace.size());
      const std::string piece = trace.substr(sync, 400) + trace.substr(sync, 200);
      Head head{.program = static_cast<u8>(program), .earlier = 400};
      const bool patched = false;
      RawDecoder decoder({RawPt{}}, reading(head, patched));
      const std::vector<RawEdge> edges = test::counted_edges(decoder, bytes_of(piece)).edges;
      if (!edges.empty()) head.patch_address = std::ranges::max(edges, {}, &RawEdge::count).from;
      all.push_back(std::string(reinterpret_cast<const char*>(&head), sizeof head) + piece);
    }
  }
  return all;
}

void test_one(Bytes input) {
  ByteReader reader(input);
  const auto head = reader.read<Head>();
  const Bytes trace = reader.rest();
  const RawTrace raw{RawPt{.family = 6, .model = head.model}};

  bool patched = false;
  RawDecoder warm(raw, reading(head, patched));
  test::counted_edges(warm, trace.subspan(std::min<size_t>(head.earlier, trace.size())));
  test::counted_edges(warm, trace);
  patched = true;
  warm.invalidate(head.patch_address, head.patch.size());

  RawDecoder cold(raw, reading(head, patched));
  const test::RawAnswer answer = test::counted_edges(cold, trace);
  require(test::counted_edges(warm, trace) == answer, "a warm decoder counts what a cold one does");
  require(test::edges_in_flow(warm, trace) == answer, "the edges are those of the flow");
  std::vector<u8> bitmap(251);
  require(warm.bitmap(std::as_bytes(trace), bitmap) == answer.outcome, "a bitmap has the same outcome");
  require(bitmap == test::bitmap_of(answer.edges, bitmap.size()), "the bitmap is that of the edges");
}

}  // namespace ptdecode::fuzz
