#include "tests/support/flow_harness.h"

#include <stdexcept>

#include "auxtrace/merge/flow_reader.h"
#include "decoder/flow/flow_text.h"

namespace ptdecode::test {

std::vector<u8> from_hex(std::string_view digits) {
  std::vector<u8> bytes;
  for (size_t i = 0; i < digits.size(); ++i) {
    if (digits[i] != ' ') bytes.push_back(std::stoi(std::string(digits.substr(i++, 2)), nullptr, 16));
  }
  return bytes;
}

Bytes MemoryContext::Region::bytes(u64 offset) const {
  return Bytes(contents).subspan(std::min<u64>(offset, contents.size()));
}

void MemoryContext::map(u64 address, std::vector<u8> bytes) {
  Region& region = regions_.emplace_back();
  region.mapping = {address, address + bytes.size(), 0, &region};
  region.contents = std::move(bytes);
}

const Mapping* MemoryContext::find(SpaceId /*space*/, u64 address) const {
  for (const Region& region : regions_) {
    if (region.mapping.start <= address && address < region.mapping.end) return &region.mapping;
  }
  return nullptr;
}

std::vector<std::string> flow_lines(const ChunkDecoder& decoder, Show show) {
  BlockCache cache;
  FlowBuilder builder(cache);
  FlowReader reader(cache.blocks(), 0, 0);
  std::vector<std::string> lines;
  std::shared_ptr<const Seam> entry;
  u64 time = 0;
  i32 tid = -1;
  for (size_t chunk = 0; chunk < decoder.chunk_count();) {
    auto flow = std::make_shared<Flow>();
    if (!decoder.decode(chunk, entry.get(), builder, *flow)) throw std::logic_error("a chunk did not decode");
    entry = flow->exit;
    chunk += static_cast<size_t>(flow->complete);
    for (reader.open(flow); reader.advance();) {
      const Step& step = reader.step();
      if (show.times && step.time != time) lines.push_back("@" + std::to_string(time = step.time));
      if (step.kind == Step::Kind::Edges) {
        for (const Edge edge : std::span(step.stretch.begin, step.stretch.end)) {
          lines.push_back(describe(edge, cache.blocks(), *step.stretch.layout));
        }
        continue;
      }
      const MarkKind kind = step.mark->kind;
      bool shown = kind != MarkKind::End && kind != MarkKind::Arrival;
      if (kind == MarkKind::Psb || kind == MarkKind::Cbr) shown = show.sync;
      if (kind == MarkKind::Context) shown = show.tasks && step.stretch.layout->task().tid != tid;
      tid = step.stretch.layout->task().tid;
      if (shown) lines.push_back(describe(*step.mark, *flow));
    }
  }
  return lines;
}

}  // namespace ptdecode::test
