#include "ptdecode/raw_decoder.h"

#include "bindings/c/blocks.h"
#include "bindings/c/boundary.h"

using namespace ptdecode;
using namespace ptdecode::c;

static_assert(PTDECODE_GAP_NO_SYNC == static_cast<int>(RawGap::Cause::NoSync));

struct ptdecode_raw_decoder {
  void tell(const RawOutcome& found, ptdecode_raw_outcome* outcome) {
    if (outcome == nullptr) return;
    gaps.clear();
    for (const RawGap& gap : found.gaps) gaps.push_back({static_cast<uint64_t>(gap.cause), gap.address, gap.offset});
    *outcome = {found.instructions, gaps.data(), gaps.size()};
  }

  RawDecoder decoder;
  std::vector<ptdecode_raw_gap> gaps{};
  std::vector<ptdecode_block> blocks{};
  std::vector<RawEdge> found_edges{};
  std::vector<ptdecode_raw_edge> edges{};
};

ptdecode_raw_decoder* ptdecode_raw_decoder_new(const ptdecode_raw* raw, const ptdecode_open_options* options,
                                               ptdecode_error* error) {
  return guarded<ptdecode_raw_decoder*>(
      error, nullptr, [&] { return new ptdecode_raw_decoder{RawDecoder(raw_trace(raw), open_options(options))}; });
}

void ptdecode_raw_decoder_free(ptdecode_raw_decoder* decoder) { delete decoder; }

int ptdecode_raw_flow(ptdecode_raw_decoder* decoder, const void* bytes, size_t size,
                      void (*each)(void* context, const ptdecode_run* run, const ptdecode_block* blocks), void* context,
                      ptdecode_raw_outcome* outcome, ptdecode_error* error) {
  return guarded(error, -1, [&] {
    required(each, "each");
    std::vector<ptdecode_block>& plain = required(decoder, "decoder")->blocks;
    const auto visit = [&](const BlockRun& run, std::span<const BasicBlock> blocks) {
      plain.resize(std::max(plain.size(), blocks.size()));
      std::ranges::transform(blocks, plain.begin(), [](const BasicBlock& block) { return to_c(block); });
      const ptdecode_run plain_run = to_c(run);
      each(context, &plain_run, plain.data());
    };
    decoder->tell(decoder->decoder.flow(buffer(bytes, size), visit), outcome);
    return 0;
  });
}

ptrdiff_t ptdecode_raw_edges(ptdecode_raw_decoder* decoder, const void* bytes, size_t size,
                             const ptdecode_raw_edge** edges, ptdecode_raw_outcome* outcome, ptdecode_error* error) {
  return guarded<ptrdiff_t>(error, -1, [&] {
    required(edges, "edges");
    required(decoder, "decoder");
    decoder->tell(decoder->decoder.edges(buffer(bytes, size), decoder->found_edges), outcome);
    decoder->edges.clear();
    for (const RawEdge& edge : decoder->found_edges) decoder->edges.push_back({edge.from, edge.to, edge.count});
    *edges = decoder->edges.data();
    return std::ssize(decoder->edges);
  });
}

int ptdecode_raw_bitmap(ptdecode_raw_decoder* decoder, const void* bytes, size_t size, uint8_t* bitmap,
                        size_t bitmap_size, ptdecode_raw_outcome* outcome, ptdecode_error* error) {
  return guarded(error, -1, [&] {
    required(decoder, "decoder");
    decoder->tell(decoder->decoder.bitmap(buffer(bytes, size), {required(bitmap, "bitmap"), bitmap_size}), outcome);
    return 0;
  });
}

int ptdecode_raw_invalidate(ptdecode_raw_decoder* decoder, uint64_t address, uint64_t size, ptdecode_error* error) {
  return guarded(error, -1, [&] {
    required(decoder, "decoder")->decoder.invalidate(address, size);
    return 0;
  });
}
