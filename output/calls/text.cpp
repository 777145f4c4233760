#include <fmt/core.h>

#include <algorithm>

#include "analysis/common/function_name.h"
#include "output/calls/writers.h"
#include "output/text/colour.h"
#include "output/text/duration.h"
#include "session/phrases.h"

namespace ptdecode {
namespace {

constexpr u64 kBarWidth = 40;
constexpr size_t kMostCauses = 12;
constexpr size_t kRowNameWidth = 80;

class CallTextWriter {
 public:
  CallTextWriter(const CallProfile& profile, const CallLayout& layout) : profile_(profile), layout_(layout) {}

  std::string write() {
    add_summary();
    add_functions();
    if (profile_.slowest.empty()) return text_;
    for (const FunctionCalls& row : profile_.functions) add_histogram(row);
    add_slowest();
    if (profile_.explanation) {
      add_causes(*profile_.explanation);
    } else if (layout_.compare) {
      add_comparison();
    }
    return text_;
  }

 private:
  std::string duration(u64 value) const { return profile_.timed ? duration_cell(value) : std::to_string(value); }

  std::string duration_in_prose(u64 value) const {
    return profile_.timed ? duration_text(value) : counted(value, "instruction");
  }

  /// A column of ten, coloured by its share of `whole`.
  std::string share(const std::string& text, u64 part, u64 whole) const {
    const double percent = 100.0 * static_cast<double>(part) / static_cast<double>(std::max<u64>(whole, 1));
    return coloured(fmt::format("{:>10}", text), layout_.colour ? colour_of_percent(percent) : Colour::None);
  }

  static std::string name_of(const FunctionCalls& row) {
    if (row.binary.empty()) return printable(row.function);  // a span
    return printable(short_name(row.function, kRowNameWidth) + " (" + row.binary + ")");
  }

  void add_summary() {
    text_ += fmt::format("# {} instructions", profile_.instructions);
    if (profile_.timed) {
      const UnseenTime& unseen = profile_.unseen;
      text_ += fmt::format(" in {}; {} untraced, {} off cpu, {} lost\n", duration_text(profile_.duration),
                           duration_text(unseen.untraced), duration_text(unseen.off_cpu), duration_text(unseen.lost));
    } else {
      text_ += "; durations are instructions too\n";
    }
    if (!profile_.clock_note.empty()) text_ += "# " + profile_.clock_note + '\n';
  }

  void add_functions() {
    constexpr auto kRow = "{:>10} {:>13} {:>10} {:>10} {:>10} {:>10} {:>10}  {}\n";
    text_ += fmt::format(kRow, "Calls", "Instructions", "Total", "Self", "Median", "p99", "Max", "Function");
    for (const FunctionCalls& row : profile_.functions) {
      const auto of_whole = [&](u64 value) { return row.whole_calls != 0 ? duration(value) : "-"; };
      text_ += fmt::format(kRow, row.calls, row.instructions, share(duration(row.total), row.total, profile_.duration),
                           share(duration(row.self), row.self, profile_.duration), of_whole(row.median),
                           of_whole(row.p99), of_whole(row.max), name_of(row));
    }
  }

  void add_histogram(const FunctionCalls& row) {
    if (row.histogram.empty()) return;
    text_ += fmt::format("\nDurations of {} whole calls of {}\n", row.whole_calls, name_of(row));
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
    const bool has_ids = !profile_.slowest.front().id.empty();
    text_ +=
        "\nSlowest calls\n" + fmt::format(kRow, "Duration", "Instructions", "Thread", "Start", has_ids ? "  Id" : "");
    for (const Call& call : profile_.slowest) {
      const std::string start = profile_.timed ? seconds_text(call.start) : std::to_string(call.start);
      std::string remarks = has_ids ? "  " + call.short_id : "";
      if (!call.recording.empty()) remarks += "  in " + call.recording;
      if (call.unseen.lost != 0) remarks += "  spans a gap, so it may be several calls";
      text_ += fmt::format(kRow, duration(call.duration), call.instructions, call.tid, start, printable(remarks));
    }
  }

  void add_causes(const Explanation& explanation) {
    const std::string limit = duration_in_prose(explanation.threshold);
    if (explanation.slow_calls == 0) {
      text_ += fmt::format("\nNo call took more than {}\n", limit);
      return;
    }
    const bool has_all = explanation.explained_calls == explanation.slow_calls;
    text_ += fmt::format("\nWhy {}{} {} took more than {}, ",
                         has_all ? "" : fmt::format("the slowest {} of ", explanation.explained_calls),
                         explanation.slow_calls, explanation.slow_calls == 1 ? "call" : "calls", limit);
    text_ += explanation.typical_calls != 0
                 ? fmt::format("when a typical one takes {}\n", duration_in_prose(explanation.typical_duration))
                 : "with no quicker one to compare\n";
    add_cause_rows(explanation.causes, explanation.typical_duration);
  }

  void add_cause_rows(const std::vector<Cause>& causes, u64 typical) {
    if (causes.empty()) return;
    // A call's number is enough if all are calls of the first row's function, in one recording.
    const auto is_of_first_row = [&](const Cause& cause) {
      return cause.slowest.id.starts_with(profile_.functions.front().function + '#');
    };
    const bool numbers = std::ranges::all_of(causes, is_of_first_row) && causes.front().slowest.recording.empty();
    const auto row = [&](const auto& calls, const std::string& extra, const std::string& slowest,
                         const std::string& cause) {
      text_ += fmt::format("{:>7} {:>10}{}  {}\n", calls, extra, numbers ? fmt::format(" {:>8}", slowest) : "", cause);
    };
    row("Calls", "Extra", "Slowest", "Cause");
    u64 all_extra = 0;
    for (const Cause& cause : causes) all_extra += cause.calls * cause.extra;
    size_t shown = 0;
    for (const Cause& cause : causes) {
      // One long wait must not hide a cause that makes calls several times as slow.
      const bool is_slight = cause.extra < 2 * typical && 50 * cause.calls * cause.extra < all_extra;
      if (is_slight || shown == kMostCauses) continue;
      ++shown;
      const std::string& id = cause.slowest.id;
      row(cause.calls, share("+" + duration(cause.extra), cause.calls * cause.extra, all_extra),
          numbers ? id.substr(id.rfind('#')) : "", cause_text(cause));
    }
    if (shown != causes.size()) row("", "", "", fmt::format("and {} more, of little weight", causes.size() - shown));
  }

  void add_comparison() {
    constexpr auto kRow = "{:>10} {:>7} {:>10} {:>7} {:>11}  {}\n";
    text_ += "\nThe slowest call beside a typical one\n";
    text_ += fmt::format(kRow, "Slowest", "Calls", "Typical", "Calls", "Difference", "Spent in");
    const auto count = [](u64 calls) { return calls != 0 ? std::to_string(calls) : ""; };
    for (const ComparedPart& part : compared_parts(profile_)) {
      const auto [less, more] = std::ranges::minmax(part.durations);
      const char* sign = part.excess() > 0 ? "+" : part.excess() < 0 ? "-" : "";
      text_ += fmt::format(kRow, duration(part.durations[0]), count(part.calls[0]), duration(part.durations[1]),
                           count(part.calls[1]), sign + duration(more - less),
                           printable(short_name(part.name, kRowNameWidth)));
    }
  }

  const CallProfile& profile_;
  const CallLayout& layout_;
  std::string text_;
};

}  // namespace

std::string calls_text(const CallProfile& profile, const CallLayout& layout) {
  return CallTextWriter(profile, layout).write();
}

}  // namespace ptdecode
