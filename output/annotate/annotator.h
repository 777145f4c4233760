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
  AnnotatedFunction annotate(const FunctionCounts& function, LoopMap* loops = nullptr);

 private:
  Session& session_;
  const CodeCounts& counts_;
  SourceFiles sources_;
};

/// Those that the pattern names or else hold its place, or else in which an inlined function of that name ran. The
/// last is for a name that some library has as a symbol too. Hottest first. Throws CannotAnswer if there is none.
std::vector<const FunctionCounts*> functions_named(Session& session, const CodeCounts& counts,
                                                   const std::string& pattern);

}  // namespace ptdecode::annotating
