// Standard output and standard error.
#pragma once

#include <cstdint>
#include <string_view>

namespace ptdecode::tools {

/// Writes to standard output, unbuffered; it serves as a TextSink. Throws std::system_error if that fails.
void print(std::string_view text);

/// The same through C's `stdout`, for when other code prints there too. `flush_stdio` must follow the last.
void print_through_stdio(std::string_view text);
void flush_stdio();

/// Writes one line to standard error, with the program's name before it and control characters escaped.
void complain(std::string_view line);

/// If standard output is a terminal, sends it from now on through $PERF_PAGER, $PAGER or less.
void start_pager();

/// Ends the output to the pager, if there is one, and waits until the user leaves it.
void finish_pager();

/// Whether the output ends up on a terminal that should get colours.
bool use_colour();

/// Draws a bar on standard error, if that is a terminal and the run is long. It serves as DecodeOptions::progress.
void show_progress(std::uint64_t done, std::uint64_t total);

/// The same for a line of text, which appears at once.
void show_status(std::string_view line);
void hide_progress();

}  // namespace ptdecode::tools
