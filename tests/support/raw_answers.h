// What a RawDecoder must answer, worked out from its flow.
#pragma once

#include <map>

#include "decoder/bytes.h"
#include "ptdecode/raw_decoder.h"
#include "ptdecode/samples.h"

namespace ptdecode::test {

struct RawAnswer {
  RawOutcome outcome;
  std::vector<RawEdge> edges;

  bool operator==(const RawAnswer&) const = default;
};

inline RawAnswer counted_edges(RawDecoder& decoder, Bytes trace) {
  RawAnswer answer;
  answer.outcome = decoder.edges(std::as_bytes(trace), answer.edges);
  return answer;
}

/// For x86 and A64. The flow comes from the ordinary decoder, which knows no legs.
inline RawAnswer edges_in_flow(RawDecoder& decoder, Bytes trace) {
  std::map<std::pair<u64, u64>, u64> counts;
  RawAnswer answer;
  answer.outcome = decoder.flow(std::as_bytes(trace), [&](const BlockRun& run, std::span<const BasicBlock> blocks) {
    for (const BasicBlock& block : blocks) {
      if (!block.taken && (block.flags & Sample::kConditional) == 0) continue;
      const u64 target = &block != &blocks.back() ? (&block)[1].address : run.target;
      ++counts[{block.address + std::bit_width(block.starts) - 1, block.taken ? target : block.address + block.size}];
    }
  });
  for (const auto& [edge, count] : counts) answer.edges.push_back({edge.first, edge.second, count});
  return answer;
}

/// By the formula in ptdecode/raw_decoder.h.
inline std::vector<u8> bitmap_of(const std::vector<RawEdge>& edges, size_t size) {
  std::vector<u8> bitmap(size);
  for (const RawEdge& edge : edges) {
    u8& byte = bitmap[(((edge.from * 0x9e3779b97f4a7c15) ^ edge.to) * 0xbf58476d1ce4e5b9 >> 32) * size >> 32];
    byte = std::min<u64>(byte + edge.count, 255);
  }
  return bitmap;
}

/// A target whose only memory is `code`, which must outlive the reader.
inline OpenOptions memory_at(u64 address, const std::vector<u8>& code) {
  return {.read_code = [address, &code](const CodeRequest& request, std::span<std::byte> into) -> size_t {
    const u64 offset = request.offset - address;
    if (offset >= code.size()) return 0;
    const size_t size = std::min<u64>(into.size(), code.size() - offset);
    std::memcpy(into.data(), &code[offset], size);
    return size;
  }};
}

}  // namespace ptdecode::test
