#include "output/script/ipc_column.h"

namespace ptdecode::script {
namespace {

size_t put_ipc_and_newline(char* at, const BranchRun& run) {
  char* const end = put_ipc(at, run.ipc_instructions, run.ipc_cycles);
  *end = '\n';
  return end + 1 - at;
}

}  // namespace

inline PaddedText IpcColumn::text_of(const BranchRun& run, char*& room) {
  if ((run.ipc_instructions | run.ipc_cycles) >= kSmallCount) {
    const PaddedText text{room, put_ipc_and_newline(room, run)};
    room += text.size;
    return text;
  }
  KeptText& kept = kept_[run.ipc_instructions * kSmallCount + run.ipc_cycles];
  if (kept.size == 0) [[unlikely]] {
    kept.size = put_ipc_and_newline(room, run);
    std::memcpy(kept.text, room, kept.size);
  }
  return {kept.text, kept.size};
}

void IpcColumn::prepare(std::span<const BranchRun> runs, std::span<const Edge> edges, BranchSet samples) {
  kept_.resize(kSmallCount * kSmallCount);
  others_.clear();
  char* room = others_.room(1 + runs.size() * (kLongestIpc + 1));
  const PaddedText newline{room, 1};
  *room++ = '\n';

  // Only the first edge of a run can have an IPC. Which runs do cannot be predicted, so they are listed without a
  // branch.
  std::array<const BranchRun*, kMostEdgesAtOnce + 1> measured;
  size_t count = 0;
  for (const BranchRun& run : runs) {
    measured[count] = &run;
    count += static_cast<size_t>(run.ipc_cycles != 0) & static_cast<size_t>(run.begin >= edges.data());
  }

  constexpr size_t kWidth = BranchSet::kMaskWidth;
  run_compiled_for_host([&] {
    PaddedText* texts = texts_.data();
    size_t next = 0;
    for (size_t first = 0; first < edges.size(); first += kWidth) {
      const size_t width = std::min(kWidth, edges.size() - first);
      const u64 mask = samples.mask_of(&edges[first], width);
      std::fill_n(texts, std::popcount(mask), newline);
      for (; next != count && measured[next]->begin < &edges[first] + width; ++next) {
        const u64 earlier = (u64{1} << (measured[next]->begin - &edges[first])) - 1;
        texts[std::popcount(mask & earlier)] = text_of(*measured[next], room);
      }
      texts += std::popcount(mask);
    }
  });
}

}  // namespace ptdecode::script
