#include "output/calls_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "decoder/bytes.h"
#include "output/text/escape.h"

namespace ptdecode {
namespace {

constexpr int kJsonVersion = 1;
constexpr u64 kBarWidth = 40;

/// One line of an explanation: the slowest call's share, then the typical one's.
struct Part {
  std::string name;
  std::array<u64, 2> durations{};
  std::array<u64, 2> calls{};

  i64 excess() const { return static_cast<i64>(durations[0] - durations[1]); }
};

/// The part that differs most comes first.
std::vector<Part> parts_of(const CallProfile& profile) {
  if (profile.slowest.empty() || !profile.typical) return {};
  std::map<std::string, Part> by_name;
  size_t side = 0;
  for (const Call* call : {&profile.slowest.front(), &*profile.typical}) {
    const auto add = [&](const std::string& name, u64 duration, u64 calls) {
      Part& part = by_name.try_emplace(name, Part{name}).first->second;
      part.durations[side] += duration;
      part.calls[side] += calls;
    };
    add("[self]", call->self, 0);
    if (profile.timed) {
      add("[untraced]", call->unseen.untraced, 0);
      add("[off cpu]", call->unseen.off_cpu, 0);
      add("[lost trace]", call->unseen.lost, 0);
    }
    for (const Call::Callee& callee : call->callees) add(callee.function, callee.duration, callee.calls);
    ++side;
  }
  std::vector<Part> parts;
  parts.reserve(by_name.size());
  for (auto& [name, part] : by_name) parts.push_back(std::move(part));
  std::ranges::stable_sort(parts, std::greater(), &Part::excess);
  return parts;
}

class TextWriter {
 public:
  explicit TextWriter(const CallProfile& profile) : profile_(profile) {}

  std::string write(bool explain) {
    add_summary();
    add_functions();
    if (profile_.slowest.empty()) return text_;
    for (const FunctionCalls& row : profile_.functions) add_histogram(row);
    add_slowest();
    if (explain) add_explanation();
    return text_;
  }

 private:
  std::string duration(u64 value) const {
    if (!profile_.timed) return std::to_string(value);
    if (value < 1000) return fmt::format("{} ns", value);
    auto scaled = static_cast<double>(value) / 1000;
    const char* unit = "us";
    for (const char* larger : {"ms", "s"}) {
      if (scaled < 999.995) break;
      scaled /= 1000;
      unit = larger;
    }
    return fmt::format("{:.2f} {:2}", scaled, unit);
  }

  void add_summary() {
    text_ += fmt::format("# {} instructions", profile_.instructions);
    if (profile_.timed) {
      const UnseenTime& unseen = profile_.unseen;
      text_ += fmt::format(" in {}; {} untraced, {} off cpu, {} lost\n", duration(profile_.duration),
                           duration(unseen.untraced), duration(unseen.off_cpu), duration(unseen.lost));
    } else {
      text_ += "; durations are instructions too\n";
    }
  }

  void add_functions() {
    constexpr auto kRow = "{:>10} {:>13} {:>10} {:>10} {:>10} {:>10} {:>10}  {}\n";
    text_ += fmt::format(kRow, "Calls", "Instructions", "Total", "Self", "Median", "p99", "Max", "Function");
    for (const FunctionCalls& row : profile_.functions) {
      const auto of_whole = [&](u64 value) { return row.whole_calls != 0 ? duration(value) : "-"; };
      text_ +=
          fmt::format(kRow, row.calls, row.instructions, duration(row.total), duration(row.self), of_whole(row.median),
                      of_whole(row.p99), of_whole(row.max), printable(row.function + " (" + row.binary + ")"));
    }
  }

  void add_histogram(const FunctionCalls& row) {
    if (row.histogram.empty()) return;
    text_ += fmt::format("\nDurations of {} whole calls in {}\n", row.whole_calls, printable(row.binary));
    const u64 most = std::ranges::max(row.histogram, {}, &DurationBucket::calls).calls;
    bool skipping = false;
    for (const DurationBucket& bucket : row.histogram) {
      if (bucket.calls != 0) {
        text_ += fmt::format("{:>10} to {:>10} {:>10}  {}\n", duration(bucket.least), duration(bucket.most),
                             bucket.calls, std::string((bucket.calls * kBarWidth + most - 1) / most, '#'));
      } else if (!skipping) {
        text_ += fmt::format("{:>13}\n", "..");
      }
      skipping = bucket.calls == 0;
    }
  }

  void add_slowest() {
    constexpr auto kRow = "{:>10} {:>13} {:>8} {:>20}{}\n";
    text_ += "\nSlowest calls\n" + fmt::format(kRow, "Duration", "Instructions", "Thread", "Start", "");
    for (const Call& call : profile_.slowest) {
      const std::string start = profile_.timed
                                    ? fmt::format("{}.{:09}", call.start / 1'000'000'000, call.start % 1'000'000'000)
                                    : std::to_string(call.start);
      std::string remarks = call.recording.empty() ? "" : "  in " + printable(call.recording);
      if (call.unseen.lost != 0) remarks += "  spans a gap, so it may be several calls";
      text_ += fmt::format(kRow, duration(call.duration), call.instructions, call.tid, start, remarks);
    }
  }

  void add_explanation() {
    constexpr auto kRow = "{:>10} {:>7} {:>10} {:>7} {:>11}  {}\n";
    text_ += "\nThe slowest call beside a typical one\n";
    text_ += fmt::format(kRow, "Slowest", "Calls", "Typical", "Calls", "Difference", "Spent in");
    const auto count = [](u64 calls) { return calls != 0 ? std::to_string(calls) : ""; };
    for (const Part& part : parts_of(profile_)) {
      const auto [less, more] = std::ranges::minmax(part.durations);
      const char* sign = part.excess() > 0 ? "+" : part.excess() < 0 ? "-" : "";
      text_ += fmt::format(kRow, duration(part.durations[0]), count(part.calls[0]), duration(part.durations[1]),
                           count(part.calls[1]), sign + duration(more - less), printable(part.name));
    }
  }

  const CallProfile& profile_;
  std::string text_;
};

const char* unit_of(const CallProfile& profile) { return profile.timed ? "ns" : "instructions"; }

std::string functions_csv(const CallProfile& profile) {
  std::string text =
      "function,binary,calls,tail_calls,local_calls,whole_calls,instructions,total_instructions,total,self,median,p99,"
      "max,unit\n";
  for (const FunctionCalls& row : profile.functions) {
    const std::string spread = row.whole_calls != 0 ? fmt::format("{},{},{}", row.median, row.p99, row.max) : ",,";
    text += fmt::format("{},{},{},{},{},{},{},{},{},{},{},{}\n", csv_field(row.function), csv_field(row.binary),
                        row.calls, row.tail_calls, row.local_calls, row.whole_calls, row.instructions,
                        row.total_instructions, row.total, row.self, spread, unit_of(profile));
  }
  return text;
}

std::string explanation_csv(const CallProfile& profile) {
  std::string text = "function,calls,duration,typical_calls,typical_duration,unit\n";
  for (const Part& part : parts_of(profile)) {
    text += fmt::format("{},{},{},{},{},{}\n", csv_field(part.name), part.calls[0], part.durations[0], part.calls[1],
                        part.durations[1], unit_of(profile));
  }
  return text;
}

std::string unseen_json(const UnseenTime& unseen) {
  return fmt::format(R"("untraced":{},"off_cpu":{},"lost":{})", unseen.untraced, unseen.off_cpu, unseen.lost);
}

std::string call_json(const Call& call) {
  const auto callee_json = [](const Call::Callee& callee) {
    return fmt::format(R"({{"function":{},"calls":{},"duration":{}}})", json_string(callee.function), callee.calls,
                       callee.duration);
  };
  return fmt::format(
      R"({{"recording":{},"pid":{},"tid":{},"start":{},"duration":{},"instructions":{},"self":{},{},"callees":{}}})",
      call.recording.empty() ? "null" : json_string(call.recording), call.pid, call.tid, call.start, call.duration,
      call.instructions, call.self, unseen_json(call.unseen), json_array(call.callees, callee_json));
}

std::string function_json(const FunctionCalls& row) {
  const auto of_whole = [&](u64 value) { return row.whole_calls != 0 ? std::to_string(value) : "null"; };
  const auto bucket_json = [](const DurationBucket& b) { return fmt::format("[{},{},{}]", b.least, b.most, b.calls); };
  return fmt::format(
      "\n"
      R"({{"function":{},"binary":{},"calls":{},"tail_calls":{},"local_calls":{},"whole_calls":{},"instructions":{},)"
      R"("total_instructions":{},"total":{},"self":{},"median":{},"p99":{},"max":{},"histogram":{}}})",
      json_string(row.function), json_string(row.binary), row.calls, row.tail_calls, row.local_calls, row.whole_calls,
      row.instructions, row.total_instructions, row.total, row.self, of_whole(row.median), of_whole(row.p99),
      of_whole(row.max), json_array(row.histogram, bucket_json));
}

}  // namespace

std::string calls_json(const CallProfile& profile) {
  return fmt::format(
      R"({{"version":{},"unit":"{}","instructions":{},"duration":{},{},"functions":{},"slowest":{},"typical":{}}})"
      "\n",
      kJsonVersion, unit_of(profile), profile.instructions, profile.duration, unseen_json(profile.unseen),
      json_array(profile.functions, function_json), json_array(profile.slowest, call_json),
      profile.typical ? call_json(*profile.typical) : "null");
}

void write_calls(const CallProfile& profile, CallFormat format, bool explain, const TextSink& sink) {
  switch (format) {
    case CallFormat::Text: return sink(TextWriter(profile).write(explain));
    case CallFormat::Csv: return sink(explain ? explanation_csv(profile) : functions_csv(profile));
    case CallFormat::Json: return sink(calls_json(profile));
  }
}

}  // namespace ptdecode
