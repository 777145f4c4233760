// The text that BOLT, llvm-profgen and AutoFDO read. Each wants addresses from another base.
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "output/profiles/subject.h"
#include "ptdecode/errors.h"

namespace ptdecode {
namespace {

using counts::Subject;

constexpr u64 kOutside = BranchCount::kOutside;

/// The number of lines, and then the lines.
class CountedLines {
 public:
  void add(u64 from, std::string_view sign, u64 to, u64 count) {
    lines_ += fmt::format("{:x}{}{:x}:{}\n", from, sign, to, count);
    ++size_;
  }

  std::string text() const { return fmt::format("{}\n{}", size_, lines_); }

 private:
  std::string lines_;
  size_t size_ = 0;
};

/// Gives an address in a tool's base, or nothing if the tool has no use for it.
using Rebase = std::function<std::optional<u64>(u64)>;

std::string sections(const BinaryCounts& counts, const Rebase& rebase, std::string_view between) {
  const auto add = [&rebase](CountedLines& section, u64 from, std::string_view sign, u64 to, u64 count) {
    const std::optional<u64> left = rebase(from);
    const std::optional<u64> right = rebase(to);
    if (left && right) section.add(*left, sign, *right, count);
  };
  CountedLines ranges;
  for (const RangeCount& range : counts.ranges) add(ranges, range.first, "-", range.last, range.count);
  // One line for each pair: branches from outside may differ only by kind.
  std::map<std::pair<u64, u64>, u64> pairs;
  for (const BranchCount& branch : counts.branches) {
    if (branch.to != kOutside) pairs[{branch.from, branch.to}] += branch.count;
  }
  CountedLines branches;
  for (const auto& [ends, count] : pairs) add(branches, ends.first, "->", ends.second, count);
  return ranges.text().append(between).append(branches.text());
}

}  // namespace

void write_bolt(const Counts& counts, const std::string& binary, const TextSink& sink) {
  const std::unique_ptr<Binary> file = open_binary(binary);
  const Subject subject = Subject::of(*file, counts);
  const auto known = [](u64 address) { return address != kOutside ? address : 0; };
  std::string text;
  std::unordered_map<u64, u64> returns;
  for (const BranchCount& branch : subject.counts.branches) {
    text += fmt::format("B {:x} {:x} {} {}\n", known(branch.from), known(branch.to), branch.count, branch.mispredicted);
    if (branch.kind == BranchCount::Kind::Return) returns[branch.to] += branch.count;
  }
  // `f` tells BOLT that a range began with a return, so that it counts the edge from the block of the call too.
  for (const RangeCount& range : subject.counts.ranges) {
    u64 returned = 0;
    if (const auto left = returns.find(range.first); left != returns.end()) {
      returned = std::min(left->second, range.count);
      left->second -= returned;
    }
    if (returned != 0) text += fmt::format("f {:x} {:x} {}\n", range.first, range.last, returned);
    if (returned != range.count)
      text += fmt::format("F {:x} {:x} {}\n", range.first, range.last, range.count - returned);
  }
  sink(text);
}

void write_llvm(const Counts& counts, const std::string& binary, const TextSink& sink) {
  constexpr u64 kPage = 4096;   // whatever the segment's alignment
  constexpr u64 kExternal = 1;  // llvm-profgen's address for other binaries
  const std::unique_ptr<Binary> file = open_binary(binary);
  const Subject subject = Subject::of(*file, counts);
  const std::vector<CodeSegment> segments = file->code_segments();
  if (segments.empty()) throw CannotAnswer(binary + " has no executable segment");
  const u64 base = segments[0].address / kPage * kPage;
  const auto rebase = [base](u64 address) { return (address != kOutside ? address : kExternal) - base; };
  sink(sections(subject.counts, rebase, ""));
}

void write_autofdo(const Counts& counts, const std::string& binary, const TextSink& sink) {
  constexpr std::string_view kNoSampledAddresses = "0\n";
  const std::unique_ptr<Binary> file = open_binary(binary);
  const Subject subject = Subject::of(*file, counts);
  const auto rebase = [&subject](u64 address) { return subject.offset_of(address); };
  sink(sections(subject.counts, rebase, kNoSampledAddresses));
}

}  // namespace ptdecode
