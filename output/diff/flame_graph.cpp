#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/common/function_name.h"
#include "analysis/diff/compare.h"
#include "output/diff/writers.h"
#include "output/text/duration.h"
#include "output/text/escape.h"

namespace ptdecode::diffing {
namespace {

constexpr size_t kFoldedPiece = 256 << 10;

// In pixels.
constexpr double kGraphWidth = 1200;
constexpr double kNarrowestFrame = 0.2;
constexpr double kLetterWidth = 7.3;
constexpr unsigned kFrameHeight = 17;
constexpr unsigned kHeadingHeight = 44;

constexpr unsigned kDeepestFrame = 1000;

const Difference::Change& weight_of(const Difference::StackRow& frame, StackWeight weight) {
  return weight == StackWeight::Time ? frame.time : frame.instructions;
}

/// A frame with its callees.
struct FrameTotal {
  Difference::Change cost;
  std::uint64_t width = 0;  ///< of each stack the larger of old and new, so that what is gone shows too

  void operator+=(const FrameTotal& other) {
    *this = {{cost.before + other.cost.before, cost.after + other.cost.after}, width + other.width};
  }
};

/// One for each frame, and then one for all.
std::vector<FrameTotal> totals_of(const std::vector<Difference::StackRow>& frames, StackWeight weight) {
  std::vector<FrameTotal> totals(frames.size());
  std::vector<FrameTotal> by_depth(1);  // of the frames since the last that is further out
  for (size_t index = frames.size(); index-- != 0;) {
    const size_t depth = frames[index].depth;
    const Difference::Change& own = weight_of(frames[index], weight);
    by_depth.resize(depth + 2);
    totals[index] = std::exchange(by_depth[depth + 1], {});
    totals[index] += {own, std::max(own.before, own.after)};
    by_depth[depth] += totals[index];
  }
  totals.push_back(by_depth[0]);
  return totals;
}

std::string change_in_prose(const Difference::Change& change, StackWeight weight) {
  const auto text = [&](std::uint64_t value) {
    return weight == StackWeight::Time ? duration_text(value) : std::to_string(value);
  };
  return fmt::format("{} to {} ({})", text(change.before), text(change.after), relative_change(change));
}

/// Red for more and blue for less, the deeper the nearer its own change is to the largest.
std::string fill_of(const Difference::Change& own, std::uint64_t largest) {
  if (own.before == own.after) return "#e6e6e6";
  const auto pale =
      static_cast<int>(220 - 130 * std::sqrt(static_cast<double>(size_of(own)) / static_cast<double>(largest)));
  return own.after > own.before ? fmt::format("#ff{0:02x}{0:02x}", pale) : fmt::format("#{0:02x}{0:02x}ff", pale);
}

}  // namespace

void write_folded_difference(const Difference& difference, StackWeight weight, const TextSink& sink) {
  std::string path;
  std::vector<size_t> ends{0};  // of the path, by depth
  std::string out;
  for (const Difference::StackRow& frame : difference.frames) {
    ends.resize(frame.depth + 1);
    path.resize(ends.back());
    ends.push_back(path.append(folded_frame(difference.frame_names.at(frame.function))).append(";").size());
    const auto& [before, after] = weight_of(frame, weight);
    if (before != 0 || after != 0) out += fmt::format("{} {} {}\n", path.substr(0, path.size() - 1), before, after);
    if (out.size() < kFoldedPiece) continue;
    sink(out);
    out.clear();
  }
  sink(out);
}

void write_flame_graph(const Difference& difference, StackWeight weight, const TextSink& sink) {
  const std::vector<FrameTotal> totals = totals_of(difference.frames, weight);
  const double scale = kGraphWidth / static_cast<double>(std::max<std::uint64_t>(totals.back().width, 1));
  std::uint64_t largest = 0;
  for (const Difference::StackRow& frame : difference.frames)
    largest = std::max(largest, size_of(weight_of(frame, weight)));

  std::string boxes;
  std::vector<std::uint64_t> lefts{0};  // of the next frame, by depth
  unsigned rows = 0;
  for (size_t index = 0; index < difference.frames.size(); ++index) {
    const Difference::StackRow& frame = difference.frames[index];
    lefts.resize(frame.depth + 1);
    const std::uint64_t left = lefts.back();
    lefts.back() += totals[index].width;
    lefts.push_back(left);
    const double width = scale * static_cast<double>(totals[index].width);
    if (width < kNarrowestFrame || frame.depth >= kDeepestFrame) continue;
    rows = std::max(rows, frame.depth + 1);
    const std::string& name = difference.frame_names.at(frame.function);
    const Difference::Change& own = weight_of(frame, weight);
    // An inner svg element clips its label.
    boxes += fmt::format(
        R"(<svg x="{:.2f}" y="{}" width="{:.2f}" height="{}"><title>{}&#10;with callees: {}&#10;own: {}</title>)"
        R"(<rect width="100%" height="100%" fill="{}" stroke="#fff"/>)",
        scale * static_cast<double>(left), kHeadingHeight + frame.depth * kFrameHeight, width, kFrameHeight,
        html_text(name), change_in_prose(totals[index].cost, weight), change_in_prose(own, weight),
        fill_of(own, largest));
    if (width > 3 * kLetterWidth) {
      boxes += fmt::format(R"(<text x="3" y="13">{}</text>)",
                           html_text(short_name(name, static_cast<size_t>(width / kLetterWidth))));
    }
    boxes += "</svg>\n";
  }
  sink(fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {} {}" font-family="monospace" font-size="12">)"
      R"(<rect width="100%" height="100%" fill="#fff"/><text x="3" y="16" font-size="15">{}: {}</text>)"
      R"(<text x="3" y="34">Red frames cost more themselves, blue ones less. )"
      "Each stack is as wide as the larger of its two costs.</text>\n{}</svg>\n",
      kGraphWidth, kHeadingHeight + rows * kFrameHeight, weight == StackWeight::Time ? "Time" : "Instructions",
      change_in_prose(totals.back().cost, weight), boxes));
}

}  // namespace ptdecode::diffing
