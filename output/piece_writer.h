#pragma once

#include "analysis/cut/piece.h"
#include "output/output_file.h"

namespace ptdecode {

/// Writes a piece of `data` as a perf.data, in the layout of a pipe unless the file is seekable.
void write_piece(const PerfData& data, const Piece& piece, OutputFile& file);

}  // namespace ptdecode
