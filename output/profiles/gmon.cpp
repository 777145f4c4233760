// gprof's input. Its bins have 16 bits and its arcs 32, but it adds up records that are repeated.
#include <fmt/core.h>

#include <algorithm>

#include "analysis/counts/sums.h"
#include "output/profiles/subject.h"
#include "ptdecode/errors.h"
#include "session/perfdata/writer.h"

namespace ptdecode {
namespace {

using counts::Subject;

constexpr u64 kBinBytes = 2;  // the finest that gprof has
constexpr u64 kMostInBin = UINT16_MAX;
constexpr u64 kMostInSum = INT32_MAX;
constexpr u64 kMostArcRecords = 1 << 20;
constexpr u64 kHeaderInBins = 20;  // about what a histogram record costs before its bins

struct Bin {
  u64 address;
  u64 count;

  u64 repeats() const { return (count + kMostInBin - 1) / kMostInBin; }
};

std::vector<Bin> bins_of(const Subject& subject) {
  std::map<u64, u64> counts;
  for (const counts::Executed& executed : subject.instructions()) {
    u64& count = counts[subject.binary.link_address(executed.offset) / kBinBytes * kBinBytes];
    count = counts::sum(count, executed.count);
  }
  std::vector<Bin> bins;
  bins.reserve(counts.size());
  for (const auto& [address, count] : counts) bins.push_back({address, count});
  return bins;
}

/// Divides the bins until gprof can hold them, rounding up so that nothing that ran vanishes. Returns the divisor.
u64 scale_down(std::vector<Bin>& bins) {
  u64 unit = 1;
  for (const Bin& bin : bins) {
    while (bin.count / unit >= kMostInSum) unit *= 1000;
  }
  for (Bin& bin : bins) bin.count = bin.count / unit + (bin.count % unit != 0 ? 1 : 0);
  return unit;
}

/// The end of the address range that starts at `first`. It grows while that takes less room than starting another.
size_t range_end(const std::vector<Bin>& bins, size_t first) {
  u64 repeats = bins[first].repeats();
  u64 size = kHeaderInBins + 1;
  size_t end = first + 1;
  for (; end < bins.size(); ++end) {
    const u64 step = (bins[end].address - bins[end - 1].address) / kBinBytes;
    const u64 more_repeats = std::max(repeats, bins[end].repeats());
    const u64 apart = repeats * size + bins[end].repeats() * (kHeaderInBins + 1);
    if (step > apart || more_repeats * (size + step) > apart) break;
    repeats = more_repeats;
    size += step;
  }
  return end;
}

/// Calls and tail calls, by the address of the branch and of the function. A PLT stub stands for where it leads.
std::map<std::pair<u64, u64>, u64> arcs_of(const Subject& subject) {
  struct CallOrJump {
    const BranchCount& branch;
    Function caller;
    Function callee;
  };
  std::vector<CallOrJump> transfers;
  std::map<u64, u64> stub_targets;
  for (const BranchCount& branch : subject.counts.branches) {
    const std::optional<u64> from = subject.offset_of(branch.from);
    const std::optional<u64> to = subject.offset_of(branch.to);
    if (!from || !to || branch.kind == BranchCount::Kind::Return) continue;
    const Function caller = subject.binary.function(*from);
    const Function callee = subject.binary.function(*to);
    if (!caller || !callee || callee.start != *to || counts::is_cold_part(callee)) continue;
    if (caller.stub) {
      if (!callee.stub) stub_targets[caller.start] = branch.to;
    } else if (branch.kind == BranchCount::Kind::Call || caller.start != callee.start) {
      transfers.push_back({branch, caller, callee});
    }
  }
  std::map<std::pair<u64, u64>, u64> arcs;
  for (const auto& [branch, caller, callee] : transfers) {
    if (callee.stub && !stub_targets.contains(callee.start)) continue;
    u64& count = arcs[{branch.from, callee.stub ? stub_targets[callee.start] : branch.to}];
    count = counts::sum(count, branch.count);
  }
  return arcs;
}

class GmonWriter {
 public:
  explicit GmonWriter(bool wide) : wide_(wide) {
    constexpr u32 kVersion = 1;
    out_.append("gmon").put(kVersion, u32{}, u32{}, u32{});
  }

  void add_histogram(std::span<Bin> bins, u64 unit) {
    constexpr u8 kTag = 0;
    constexpr u32 kRate = 1;
    std::string dimension = unit == 1 ? "instructions" : fmt::format("{:.0e} instr", static_cast<double>(unit));
    dimension.resize(15);
    const u64 low = bins.front().address;
    const u64 high = bins.back().address + kBinBytes;
    while (std::any_of(bins.begin(), bins.end(), [](const Bin& bin) { return bin.count != 0; })) {
      out_.put(kTag);
      put_address(low);
      put_address(high);
      out_.put(static_cast<u32>((high - low) / kBinBytes), kRate).append(dimension).put('i');
      u64 address = low;
      for (Bin& bin : bins) {
        for (; address < bin.address; address += kBinBytes) out_.put(u16{});
        const auto part = static_cast<u16>(std::min(bin.count, kMostInBin));
        out_.put(part);
        bin.count -= part;
        address += kBinBytes;
      }
    }
  }

  void add_arc(u64 from, u64 to, u64 count) {
    constexpr u8 kTag = 1;
    if (count / UINT32_MAX > kMostArcRecords) throw LimitExceeded("a call count is too large for gprof");
    while (count != 0) {
      const auto part = static_cast<u32>(std::min<u64>(count, UINT32_MAX));
      out_.put(kTag);
      put_address(from);
      put_address(to);
      out_.put(part);
      count -= part;
    }
  }

  const std::string& bytes() const { return out_.str(); }

 private:
  void put_address(u64 address) { wide_ ? out_.put(address) : out_.put(static_cast<u32>(address)); }

  bool wide_;
  ByteWriter out_;
};

}  // namespace

std::uint64_t write_gmon(const Counts& counts, const std::string& binary, const TextSink& sink) {
  counts::require_exact(counts, "the call counts of gprof");
  const std::unique_ptr<Binary> file = open_binary(binary);
  const Subject subject = Subject::of(*file, counts);
  std::vector<Bin> bins = bins_of(subject);
  const u64 unit = scale_down(bins);
  GmonWriter writer(file->isa() == Isa::X64 || file->isa() == Isa::A64);
  for (size_t first = 0; first < bins.size();) {
    const size_t end = range_end(bins, first);
    writer.add_histogram(std::span(bins).subspan(first, end - first), unit);
    first = end;
  }
  for (const auto& [ends, count] : arcs_of(subject)) writer.add_arc(ends.first, ends.second, count);
  sink(writer.bytes());
  return unit;
}

}  // namespace ptdecode
