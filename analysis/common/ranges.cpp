// The values of --time and --cpu.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "analysis/common/split.h"
#include "ptdecode/filter.h"
#include "session/phrases.h"
#include "session/session.h"

namespace ptdecode {
namespace {

constexpr u64 kSecond = 1'000'000'000;
constexpr int kMostCpus = 1 << 16;
constexpr size_t kNone = std::string_view::npos;

template <class T>
std::optional<T> number(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

/// Seconds, or a number with a unit. Not through a double, which cannot hold all nanoseconds of an uptime.
std::optional<u64> nanoseconds(std::string_view text) {
  struct Unit {
    std::string_view name;
    size_t digits;
    u64 nanoseconds;
  };
  constexpr Unit kUnits[] = {{"ns", 0, 1}, {"us", 3, 1000}, {"ms", 6, 1'000'000}, {"s", 9, kSecond}, {"", 9, kSecond}};
  const Unit& unit = *std::ranges::find_if(kUnits, [&](const Unit& known) { return text.ends_with(known.name); });
  text.remove_suffix(unit.name.size());
  const size_t dot = text.find('.');
  std::string decimals(dot == kNone ? "" : text.substr(dot + 1));
  if (decimals.size() > unit.digits || (text.empty() && !unit.name.empty())) return std::nullopt;
  decimals.resize(unit.digits, '0');
  const auto whole = text.empty() || dot == 0 ? std::optional<u64>(0) : number<u64>(text.substr(0, dot));
  const auto part = number<u64>("0" + decimals);
  if (!whole || !part || *whole >= kNever / unit.nanoseconds / 4) return std::nullopt;
  return *whole * unit.nanoseconds + *part;
}

/// "START,STOP", which count from `origin`. With a plus sign, START counts from `recording_start` and STOP from START.
std::optional<TimeRange> absolute_range(std::string_view text, u64 origin, u64 recording_start) {
  const size_t comma = text.find(',');
  if (comma == kNone) return std::nullopt;
  const std::string_view start = text.substr(0, comma);
  const std::string_view stop = text.substr(comma + 1);
  const auto first = nanoseconds(start.substr(start.starts_with('+') ? 1 : 0));
  const auto last = nanoseconds(stop.substr(stop.starts_with('+') ? 1 : 0));
  if (!first || !last || start == "+" || stop == "+") return std::nullopt;
  const u64 from =
      (start.starts_with('+') || (start.empty() && stop.starts_with('+')) ? recording_start : origin) + *first;
  const u64 to = stop.starts_with('+') ? from + *last : *last != 0 ? origin + *last : kNever;
  return from <= to ? std::optional(TimeRange{from, to}) : std::nullopt;
}

std::optional<double> share(std::string_view text) {
  const auto percent = text.ends_with('%') ? number<double>(text.substr(0, text.size() - 1)) : std::nullopt;
  return percent ? std::optional(*percent / 100) : std::nullopt;
}

/// "A%-B%", "A%/N" or "A%".
std::optional<TimeRange> percent_range(std::string_view text, TimeRange whole) {
  const size_t cut = text.find_first_of("-/");
  auto from = share(text.substr(0, cut));
  std::optional<double> to;
  if (cut != kNone && text[cut] == '-') {
    to = share(text.substr(cut + 1));
  } else if (const auto slice = cut == kNone ? 1 : number<int>(text.substr(cut + 1)); slice && from) {
    to = *from * *slice;
    from = *from * (*slice - 1.0);
  }
  if (!from || !to || !(*from >= 0 && *from <= *to && *to <= 1)) return std::nullopt;
  const auto at = [&](double part) {
    const u64 length = whole.last - whole.first;
    return whole.first + (part < 1 ? static_cast<u64>(std::round(part * static_cast<double>(length))) : length);
  };
  TimeRange range{at(*from), at(*to)};
  if (range.last > range.first && range.last != whole.last) --range.last;  // so that neighbours do not overlap
  return range;
}

/// 0 if no record has a time.
u64 first_record_time(const PerfData& data) {
  for (size_t number = 0; number < data.record_count(); ++number) {
    if (data.record_time(number) != 0) return data.record_time(number);
  }
  return 0;
}

/// From the first sample to the last or, if the recorder did not note them, from the first record to the last.
TimeRange span_of(const PerfData& data) {
  constexpr u32 kFeatureSampleTime = 21;
  const auto samples = ByteReader(data.feature_section(kFeatureSampleTime)).read<TimeRange>();
  if (samples.first != 0 && samples.first < samples.last) return samples;
  const u64 first = first_record_time(data);
  if (first == 0) throw CannotAnswer("--time: the recording has no timestamps");
  return {first, data.record_time(data.record_count() - 1)};
}

/// Whoever writes 10ms,20ms most likely means to count from the start of the recording.
void warn_if_too_early(Session& session, std::string_view text, u64 end) {
  const u64 start = first_record_time(session.data());
  if (end >= start) return;
  session.warn(fmt::format("the times {} are before the recording, which starts at {}; +10ms,+5ms counts from there",
                           text, seconds_text(start)));
}

}  // namespace

std::vector<TimeRange> parse_times(const Trace& trace, std::string_view text, bool relative) {
  const bool percent = text.find('%') != kNone;
  Session& session = session_of(trace);
  const bool needs_span = percent || relative || text.find('+') != kNone;
  const TimeRange whole = needs_span ? span_of(session.data()) : TimeRange{};
  std::vector<TimeRange> ranges;
  for (const std::string_view piece : split(text, percent ? ',' : ' ')) {
    const auto range =
        percent ? percent_range(piece, whole) : absolute_range(piece, relative ? whole.first : 0, whole.first);
    if (!range) {
      throw BadOption(fmt::format(
          "bad --time '{}': give START,STOP, such as 1.5,2.5 or +20ms,+100us, or a share such as 10%/2 or 0%-10%",
          piece));
    }
    ranges.push_back(*range);
  }
  std::sort(ranges.begin(), ranges.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<TimeRange> merged;
  for (const TimeRange& range : ranges) {
    if (merged.empty() || range.first > merged.back().last) merged.push_back(range);
    merged.back().last = std::max(merged.back().last, range.last);
  }
  if (!needs_span && !merged.empty() && text.find('s') != kNone) warn_if_too_early(session, text, merged.back().last);
  return merged;
}

std::vector<int> parse_cpus(std::string_view text) {
  std::vector<int> cpus;
  for (const std::string_view piece : split(text, ',')) {
    const size_t dash = piece.find('-');
    const auto first = number<int>(piece.substr(0, dash));
    const auto last = dash == kNone ? first : number<int>(piece.substr(dash + 1));
    if (!first || !last || *last < *first || *last >= kMostCpus) {
      throw BadOption(fmt::format("bad --cpu '{}': give a list such as 0,2-5", text));
    }
    for (int cpu = *first; cpu <= *last; ++cpu) cpus.push_back(cpu);
  }
  std::sort(cpus.begin(), cpus.end());
  cpus.erase(std::unique(cpus.begin(), cpus.end()), cpus.end());
  return cpus;
}

}  // namespace ptdecode
