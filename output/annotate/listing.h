// A function's instructions and source lines, apart from any counts.
#pragma once

#include "analysis/annotate/code_counts.h"
#include "output/text/source_files.h"

namespace ptdecode::annotating {

struct ListedCode {
  Listing listing;
  std::vector<size_t> rows;  ///< for each known instruction: its place in the listing
};

/// Lists the `known` instructions of a function, which must be in order of offset, and all others of the symbols that
/// they are in.
ListedCode list_code(std::span<const CodePoint> known, const std::string& function, SourceFiles& sources);

}  // namespace ptdecode::annotating
