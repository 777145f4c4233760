#include "output/script/data_source_text.h"

#include <fmt/core.h>

#include <array>

#include "analysis/common/split.h"

namespace ptdecode::script {
namespace {

/// Joins those of the comma-separated `names` whose bits are set.
std::string either_of(u64 bits, std::string_view names) {
  std::string text;
  for (const std::string_view name : split(names, ',')) {
    if ((bits & 1) != 0) text.append(text.empty() ? "" : " or ").append(name);
    bits >>= 1;
  }
  return text;
}

/// For the two fields whose lowest bits say "not available", "hit" and "miss".
std::string with_outcome(const std::string& levels, u64 bits) {
  return (levels.empty() ? "N/A" : levels) + ((bits & 2) != 0 ? " hit" : "") + ((bits & 4) != 0 ? " miss" : "");
}

std::string level_text(u64 word) {
  const u64 bits = word >> 5 & 0x3fff;
  const u64 number = word >> 33 & 15;
  const u64 hops = word >> 43 & 7;
  std::string text = (word >> 37 & 1) != 0 ? "Remote " : "";
  std::string levels;
  if (hops == 0) {
    levels = either_of((bits & 1) | (bits >> 3 << 1),
                       "N/A,L1,LFB/MAB,L2,L3,Local RAM,Remote RAM (1 hop),Remote RAM (2 hops),Remote Cache (1 hop),"
                       "Remote Cache (2 hops),I/O,Uncached");
  } else if (hops <= 4) {
    text += std::array{"core, same node ", "node, same socket ", "socket, same board ", "board "}[hops - 1];
  }
  if (number != 0) {
    levels += levels.empty() ? "" : " or ";
    levels += number < 9 ? fmt::format("L{}", number)
                         : either_of(1 << (number - 9), "CXL,I/O,Any cache,LFB/MAB,RAM,PMEM,N/A");
  }
  return with_outcome(text + levels, bits);
}

}  // namespace

std::string describe_data_source(u64 word) {
  constexpr size_t kLongest = 82;  // perf cuts it short
  const std::string operation = either_of(word & -word & 31, "N/A,LOAD,STORE,PFETCH,EXEC");
  const std::string snoop = either_of((word >> 19 & 31) | (word >> 38 & 3) << 5, "N/A,None,Hit,Miss,HitM,Fwd,Peer");
  const u64 tlb = word >> 26 & 127;
  const u64 lock = word >> 24 & 3;
  const u64 block = word >> 40 & 7;
  const std::string text =
      fmt::format("|OP {}|LVL {}|SNP {}|TLB {}|LCK {}|BLK {}", operation.empty() ? "No" : operation, level_text(word),
                  snoop.empty() ? "N/A" : snoop,
                  with_outcome(either_of((tlb & 1) | (tlb >> 3 << 1), "N/A,L1,L2,Walker,Fault"), tlb),
                  std::array{"No", "N/A", "Yes", "N/A"}[lock],
                  (block & 1) != 0 ? " N/A" : std::array{" N/A", " Data", " Addr", " Data Addr"}[block >> 1]);
  return text.substr(0, kLongest);
}

}  // namespace ptdecode::script
