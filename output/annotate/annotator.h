#pragma once

#include "analysis/annotate/loop_map.h"
#include "output/annotate/listing.h"

namespace ptdecode::annotating {

/// Puts a recording's counts on the listings of its functions.
class Annotator {
 public:
  /// Keeps references to the session and the counts. `sources` are as in AnnotateOptions.
  Annotator(Session& session, const CodeCounts& counts, std::vector<std::string> sources)
      : session_(session), counts_(counts), sources_(std::move(sources), session.search_paths().symfs) {}

  /// With `loops`, the function's are added to that map and, in its order and without their visits, to the result.
  AnnotatedFunction annotate(const FunctionCounts& function, bool disassemble = true, LoopMap* loops = nullptr);

 private:
  Session& session_;
  const CodeCounts& counts_;
  SourceFiles sources_;
};

/// Fills `function.lines` with the sums of its instructions.
void sum_up_lines(AnnotatedFunction& function);

/// Warns if a source file was written after the binary, whose lines may then be other ones.
void warn_if_source_is_newer(Session& session, const std::string& source, const std::string& binary);

}  // namespace ptdecode::annotating
