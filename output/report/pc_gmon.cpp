// The histograms of a gmon.out. Its numbers are in the target's byte order, and it does not say how wide addresses are.
#include <fmt/core.h>

#include <algorithm>

#include "output/report/pc_samples.h"
#include "ptdecode/errors.h"

namespace ptdecode::report {
namespace {

enum Tag : u8 { kHistogram, kArc, kBlockCounts };

constexpr size_t kHeaderSize = 20;
constexpr size_t kUnitSize = 16;  // a histogram's unit and its letter
constexpr u64 kFullBin = 0xffff;
constexpr u64 kFineBin = 4;  // bytes

/// One attempt to read the records, with addresses of one width.
class GmonAttempt {
 public:
  GmonAttempt(Bytes file, bool big_endian, size_t address_size, u64 alignment)
      : reader_(file), big_endian_(big_endian), address_size_(address_size), alignment_(alignment) {
    reader_.skip(kHeaderSize);
    while (reader_.left() != 0 && fault.empty()) {
      good_bytes = file.size() - reader_.left();
      read_record();
      if (!reader_.ok()) fault = "is cut short";
    }
    if (fault.empty()) good_bytes = file.size();
  }

  std::map<u64, u64> counts;
  size_t good_bytes = kHeaderSize;
  std::string fault;  ///< of the record after those bytes
  size_t histograms = 0;
  u64 widest_bin = 0;
  bool has_full_bin = false;

 private:
  u64 number(size_t size) {
    const Bytes bytes = reader_.take(size);
    u64 value = 0;
    for (size_t i = 0; i < bytes.size(); ++i) value = value << 8 | bytes[big_endian_ ? i : bytes.size() - 1 - i];
    return value;
  }

  void read_record() {
    switch (number(1)) {
      case kHistogram: return read_histogram();
      case kArc: return reader_.skip(2 * address_size_ + 4);
      case kBlockCounts: return reader_.skip(number(4) * 2 * address_size_);
      default: fault = "is of no known kind";
    }
  }

  void read_histogram() {
    const u64 low = number(address_size_);
    const u64 high = number(address_size_);
    const u64 bins = number(4);
    reader_.skip(4);  // the rate
    const std::string_view unit = reader_.text(kUnitSize);
    const bool is_word = std::all_of(unit.begin(), unit.end(), [](char letter) { return letter >= ' '; });
    if (!reader_.ok()) return;
    if (high < low || !is_word || (bins == 0) != (high == low)) {
      fault = "is no valid histogram";
      return;
    }
    ++histograms;
    const auto start_of = [&](u64 bin) {
      return low + static_cast<u64>((__uint128_t{high - low} * bin + bins - 1) / bins);
    };
    for (u64 bin = 0; bin < bins && reader_.ok(); ++bin) {
      const u64 count = number(2);
      if (count == 0) continue;
      const u64 start = start_of(bin);
      const u64 width = start_of(bin + 1) - start;
      const u64 padding = (alignment_ - start % alignment_) % alignment_;
      counts[start + (padding < width ? padding : 0)] += count;
      widest_bin = std::max(widest_bin, width);
      has_full_bin |= count == kFullBin;
    }
  }

  ByteReader reader_;
  bool big_endian_;
  size_t address_size_;
  u64 alignment_;
};

}  // namespace

bool is_gmon(std::string_view bytes) {
  return bytes.starts_with("gmon") && bytes.substr(0, kHeaderSize).find('\0') != std::string_view::npos;
}

PcSamples parse_gmon(std::string_view bytes, const std::string& name, u64 alignment) {
  if (bytes.size() < kHeaderSize) throw BadInput(name + " is cut short in its gmon.out header");
  const Bytes file = bytes_of(bytes);
  const u32 version = load<u32>(&file[4]);
  const bool big_endian = __builtin_bswap32(version) == 1;
  if (version != 1 && !big_endian) {
    throw BadInput(fmt::format("{} is a gmon.out of version {}; only 1 is known", name, version));
  }

  // The binary does not settle the width: OpenOCD writes 32 bits for 64-bit targets too.
  GmonAttempt narrow(file, big_endian, 4, alignment);
  GmonAttempt wide(file, big_endian, 8, alignment);
  const auto merit = [](const GmonAttempt& reading) {
    return std::tuple(reading.fault.empty(), !reading.counts.empty(), reading.good_bytes, reading.histograms);
  };
  GmonAttempt& best = merit(wide) > merit(narrow) ? wide : narrow;

  PcSamples samples{std::move(best.counts)};
  if (!best.fault.empty()) {
    const std::string fault = fmt::format("{}: the record at byte {} {}", name, best.good_bytes, best.fault);
    if (samples.counts.empty()) throw BadInput(fault);
    samples.warnings.push_back(fault + "; only the samples before the fault are counted");
  }
  if (best.widest_bin > kFineBin) {
    samples.warnings.push_back(
        fmt::format("{} has bins of {} bytes; each counts for its first address", name, best.widest_bin));
  }
  if (best.has_full_bin)
    samples.warnings.push_back(name + " has a full bin, of 65535 samples; there may have been more");
  return samples;
}

}  // namespace ptdecode::report
