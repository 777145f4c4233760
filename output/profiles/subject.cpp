#include "output/profiles/subject.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "analysis/counts/sums.h"
#include "ptdecode/errors.h"
#include "session/phrases.h"

namespace ptdecode::counts {
namespace {

/// How many bytes two paths have in common at their ends; 0 unless the files have the same name.
size_t likeness(std::string_view a, std::string_view b) {
  if (file_name_of(a) != file_name_of(b)) return 0;
  return std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin();
}

/// The binaries that were recorded under the path most like `path`.
std::vector<const BinaryCounts*> namesakes(const Binary& binary, const Counts& all) {
  std::vector<const BinaryCounts*> best;
  size_t most = 1;
  for (const BinaryCounts& counts : all.binaries()) {
    size_t alike = 0;
    for (const std::string& path : counts.paths) {
      alike = std::max({alike, likeness(path, binary.path()), likeness(path, binary.name())});
    }
    if (alike > most) best.clear();
    if (alike >= most) best.push_back(&counts);
    most = std::max(most, alike);
  }
  return best;
}

std::string describe(const std::string& build_id) { return build_id.empty() ? "no build id" : "build id " + build_id; }

}  // namespace

Subject Subject::of(const Binary& binary, const Counts& all) {
  const std::string id = binary.build_id();
  for (const BinaryCounts& counts : all.binaries()) {
    if (!id.empty() && counts.build_id == id) return {binary, counts};
  }
  std::vector<const BinaryCounts*> alike = namesakes(binary, all);
  if (alike.empty()) {
    throw CannotAnswer(fmt::format("{} ({}) never ran in the trace that was counted", binary.name(), describe(id)));
  }
  const BinaryCounts& other = *alike[0];
  std::erase_if(alike, [&](const BinaryCounts* counts) { return counts->build_id != id; });
  if (alike.empty()) {
    throw CannotAnswer(fmt::format("{} is another build: it has {}, but {} ran with {}", binary.name(), describe(id),
                                   other.paths[0], describe(other.build_id)));
  }
  if (alike.size() > 1) {
    throw CannotAnswer(fmt::format("{} has no build id, and may be either {} or {}", binary.name(), alike[0]->paths[0],
                                   alike[1]->paths[0]));
  }
  return {binary, *alike[0]};
}

std::vector<Executed> Subject::instructions() const {
  const std::optional<Isa> entry_isa = binary.isa();
  if (!entry_isa) throw CannotAnswer(binary.name() + " is for a processor that is not supported");
  const Isa wide_isa = entry_isa == Isa::T32 ? Isa::A32 : *entry_isa;

  std::unordered_map<u64, Executed> found;
  for (const RangeCount& range : counts.ranges) {
    const std::optional<u64> start = offset_of(range.first);
    if (!start) continue;
    const Bytes code = binary.bytes(*start);
    for (u64 at = 0; at <= range.last - range.first && at < code.size();) {
      const u64 offset = *start + at;
      const Instruction instruction = decode_instruction(code.subspan(at), range.thumb ? Isa::T32 : wide_isa, offset);
      if (instruction.length == 0) break;
      Executed& executed = found[offset];
      executed = {offset, sum(executed.count, range.count), instruction.kind == BranchKind::Conditional};
      at += instruction.length;
    }
  }
  std::vector<Executed> all;
  all.reserve(found.size());
  for (const auto& [offset, executed] : found) all.push_back(executed);
  std::sort(all.begin(), all.end(), [](const Executed& a, const Executed& b) { return a.offset < b.offset; });
  return all;
}

bool is_cold_part(const Function& function) { return function.name.find(".cold") != std::string_view::npos; }

}  // namespace ptdecode::counts
