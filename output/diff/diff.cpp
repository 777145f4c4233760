#include "ptdecode/diff.h"

#include "analysis/diff/compare.h"
#include "output/diff/writers.h"
#include "output/text/source_files.h"
#include "session/session.h"

namespace ptdecode {

Difference diff(const Trace& before, const Trace& after, const DiffOptions& options) {
  Difference difference = diffing::compare(before, after, options);
  SourceFiles sources(options.sources, session_of(after).search_paths().symfs);
  for (Difference::LineRow& row : difference.lines) {
    if (const std::string* text = sources.line(row.file, row.line.after)) row.text = *text;
  }
  return difference;
}

void write_difference(const Difference& difference, const DifferenceLayout& layout, const TextSink& sink) {
  using Format = DifferenceLayout::Format;
  if (layout.format == Format::Text) return sink(diffing::difference_text(difference, layout));
  if (layout.format == Format::Csv) return sink(diffing::difference_csv(difference, layout.top));
  if (layout.format == Format::Json) return sink(json_text(diffing::difference_json(difference, layout.top)) + '\n');
  if (difference.frame_names.empty()) throw BadOption("a flame graph needs a difference that has stacks");
  if (layout.weight == StackWeight::Time && !difference.timed)
    throw CannotAnswer("times can be compared only if both traces have timestamps");
  (layout.format == Format::Folded ? diffing::write_folded_difference : diffing::write_flame_graph)(
      difference, layout.weight, sink);
}

}  // namespace ptdecode
