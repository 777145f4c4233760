// The one reader of text that people may have saved: lists, PC samples, perf maps, kallsyms and source files.
//
// Such text is UTF-8. Other bytes are kept as they are, because a name must equal the bytes of its symbol.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace ptdecode {

/// All bytes of a file or a pipe; "-" is standard input. Throws BadInput, naming the file and the cause.
std::string read_to_end(const std::string& path);

/// Throws BadInput, in a line that begins with `name`, if there is a NUL byte, as in UTF-16 or binary data.
void require_text(std::string_view bytes, const std::string& name);

/// Gives each line that is not blank, without its end (LF, CRLF or CR) or a byte order mark. Numbers start at 1.
/// `visit` may overwrite the line and the byte after it.
void for_each_line(std::string_view text, const std::function<void(std::string_view line, size_t number)>& visit);

std::string_view trimmed(std::string_view text, std::string_view blanks = " \t");

}  // namespace ptdecode
