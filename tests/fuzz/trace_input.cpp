#include "tests/fuzz/trace_input.h"

#include <fmt/format.h>

#include <algorithm>

#include "auxtrace/merge/flow_reader.h"
#include "session/pipeline/flow_cursor.h"
#include "tests/support/guest_cases.h"
#include "tests/support/samples.h"

namespace ptdecode::fuzz {
namespace {

constexpr size_t kSeedsPerScene = 3;

/// 0, the moment, address, size and taken bit of an edge; or the kind, moment, `ip`, `addr` and flags of a mark.
using Item = std::array<u64, 5>;

std::shared_ptr<Flow> decode_chunk(const ChunkDecoder& decoder, size_t chunk, const Flow* before,
                                   FlowBuilder& builder) {
  auto flow = std::make_shared<Flow>();
  if (before != nullptr && before->complete && decoder.decode(chunk, nullptr, builder, *flow) &&
      (!flow->entry || flow->entry->matches(*before->exit))) {
    return flow;
  }
  require(decoder.decode(chunk, before != nullptr ? before->exit.get() : nullptr, builder, *flow), "a chunk decodes");
  return flow;
}

/// Passes an Item for each edge and mark to `see`.
template <class See>
void follow(const ChunkDecoder& decoder, BlockCache& cache, const See& see) {
  FlowBuilder builder(cache);
  FlowReader reader(cache.blocks(), 0, 0);
  std::shared_ptr<Flow> flow;
  for (size_t chunk = 0; chunk < decoder.chunk_count(); chunk += static_cast<size_t>(flow->complete)) {
    decoder.start_tick(chunk);
    flow = decode_chunk(decoder, chunk, flow.get(), builder);
    for (reader.open(flow); reader.advance();) {
      const Step& step = reader.step();
      const Stretch& stretch = step.stretch;
      const u64 moment = step.time + stretch.layout->task().tid;
      if (step.kind == Step::Kind::Edges) {
        for (const Edge* edge = stretch.begin; edge != stretch.end; ++edge) {
          const Block& block = cache.blocks()[*edge];
          see(Item{0, moment, stretch.layout->address(block), block.size, edge->taken()});
        }
      } else if (const Mark& mark = *step.mark; mark.kind > MarkKind::End && mark.kind != MarkKind::Arrival) {
        see(Item{static_cast<u64>(mark.kind), moment, mark.ip, mark.addr, mark.flags});
      }
    }
  }
}

u64 digest(const ChunkDecoder& decoder, BlockCache& cache) {
  u64 hash = 0;
  follow(decoder, cache, [&](const Item& item) {
    hash = std::rotl(hash ^ item[2], 23) * 0x9e3779b97f4a7c15 +
           (item[0] << 56 ^ item[1] << 16 ^ item[3] << 8 ^ item[4]) + 1;
  });
  return hash;
}

/// Decodes just as `require_same_flow` did, since the fault may depend on what is cached or guessed.
void print_difference(const ChunkDecoder& first, const ChunkDecoder& second) {
  BlockCache cache;
  std::array<std::vector<Item>, 2> flows;
  follow(first, cache, [&](const Item& item) { flows[0].push_back(item); });
  follow(second, cache, [&](const Item& item) { flows[1].push_back(item); });
  const size_t place = std::ranges::mismatch(flows[0], flows[1]).in1 - flows[0].begin();
  for (const std::vector<Item>& flow : flows) {
    fmt::print(stderr, "{} items:\n", flow.size());
    for (size_t i = place - std::min<size_t>(place, 5); i < std::min(place + 5, flow.size()); ++i) {
      fmt::print(stderr, "{} {:x}\n", i == place ? '>' : ' ', fmt::join(flow[i], " "));
    }
  }
}

std::string seed(const Scene& scene, u8 number, u64 reference, std::string_view trace) {
  Head head{.recording = number, .reference = reference, .switch_tick = reference - 10000};
  for (const Mapping& mapping : scene.mappings) {
    if (scene.hottest < mapping.start || scene.hottest >= mapping.end) continue;
    const Bytes code = mapping.code->bytes(mapping.offset_of(head.patch_address = scene.hottest));
    std::copy_n(code.begin(), std::min(code.size(), head.patch.size()), head.patch.begin());
  }
  return std::string(reinterpret_cast<const char*>(&head), sizeof head).append(trace);
}

Trace open_scene(const std::string& name) {
  if (!name.starts_with("guests/")) return test::open_case(name);
  const std::string guest = name.substr(name.find('/') + 1);
  return test::open_guest_case(guest, {.kallsyms = test::guest_kallsyms(guest), .code = true});
}

}  // namespace

Scene::Scene(const std::string& name) : trace(open_scene(name)) {
  Session& session = session_of(trace);
  const Blocks blocks = session.blocks().blocks();
  std::map<u64, u64> runs;
  FlowCursor cursor(session, {.decode = {.jobs = 1}});
  while (const Step* step = cursor.next()) {
    if (step->kind != Step::Kind::Edges || step->stretch.begin == step->stretch.end) continue;
    const Layout& layout = *step->stretch.layout;
    ++runs[layout.address(blocks[*step->stretch.begin])];
    for (const Edge edge : std::span(step->stretch.begin, step->stretch.end)) {
      const Mapping& ran = *layout[blocks[edge].image].mapping;
      const auto overlaps = [&](const Mapping& known) { return known.start < ran.end && ran.start < known.end; };
      if (std::ranges::none_of(mappings, overlaps)) mappings.push_back(ran);
    }
  }
  require(!runs.empty(), "a scene's recording decodes");
  hottest = std::ranges::max_element(runs, {}, [](const auto& run) { return run.second; })->first;
}

TraceInput::TraceInput(Bytes input, const std::deque<Scene>& scenes) {
  ByteReader reader(input);
  head = reader.read<Head>();
  scene = &scenes[head.recording % scenes.size()];
  source = MemorySource(trace = reader.rest());
  switch_to(2, head.switch_tick, option(11));
  guest_.switch_to(3, head.switch_tick - 5000);

  const u64 begin = std::min(head.patch_address, kNever - head.patch.size());
  const u64 end = begin + head.patch.size();
  map(begin, {head.patch.begin(), head.patch.end()});
  for (const Mapping& whole : scene->mappings) {
    const u64 resume = std::max(whole.start, end);
    if (whole.start < begin) mappings_.push_back({whole.start, std::min(whole.end, begin), whole.offset, whole.code});
    if (resume < whole.end) mappings_.push_back({resume, whole.end, whole.offset_of(resume), whole.code});
  }
}

std::vector<Extent> TraceInput::extents(u64 unit) const {
  std::vector<Extent> all;
  u64 offset = 0;
  for (unsigned i = 0; i <= head.cuts.size(); ++i) {
    const u64 size = std::min(i < head.cuts.size() ? head.cuts[i] : kNever, trace.size() - offset) / unit * unit;
    Extent extent{offset, size, head.reference, i};
    extent.fresh = i != 0 && option(10 + 2 * i);
    extent.after_loss = extent.fresh && option(11 + 2 * i);
    if (size != 0) all.push_back(extent);
    offset += size;
  }
  return all;
}

Stream TraceInput::stream(u64 unit) const {
  Stream stream(source);
  for (const Extent& extent : extents(unit)) stream.append(extent);
  return stream;
}

const Mapping* TraceInput::find(SpaceId space, u64 address) const {
  for (const Mapping& mapping : mappings_) {
    if (mapping.start <= address && address < mapping.end) return &mapping;
  }
  return MemoryContext::find(space, address);
}

std::vector<std::string> trace_seeds(const std::deque<Scene>& scenes, std::string_view sync, size_t size) {
  std::vector<std::string> all;
  for (size_t number = 0; number < scenes.size(); ++number) {
    const PerfData& data = scenes[number].data();
    std::vector<std::string> found;
    for (const AuxBuffer& buffer : data.aux_buffers()) {
      std::vector<u8> bytes(buffer.size);
      data.source().read(buffer.file_offset, bytes);
      const std::string_view trace = as_text(bytes);
      for (size_t at = trace.find(sync); at < trace.size(); at = trace.find(sync, at + size)) {
        found.push_back(seed(scenes[number], number, buffer.reference, trace.substr(at, size)));
      }
    }
    for (size_t i = 0; i < kSeedsPerScene && !found.empty(); ++i) {
      all.push_back(found[i * found.size() / kSeedsPerScene]);
    }
  }
  return all;
}

void require_same_flow(const ChunkDecoder& whole, const ChunkDecoder& in_chunks) {
  BlockCache cache;
  const bool same = digest(whole, cache) == digest(in_chunks, cache);
  if (!same) print_difference(whole, in_chunks);
  require(same, "chunks of any size give the same flow");
}

}  // namespace ptdecode::fuzz
