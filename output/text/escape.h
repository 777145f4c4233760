// Names from a trace or a binary are arbitrary bytes. These functions, and `printable`, keep them text.
#pragma once

#include <string>
#include <string_view>

#include "ptdecode/text.h"

namespace ptdecode {

/// Whether `printable` would leave the text as it is.
bool is_printable(std::string_view text);

/// A function's name in a line of folded stacks, which have no escapes.
std::string folded_frame(std::string_view name);

/// `printable`, for formats that must be UTF-8: other bytes become U+FFFD, as they do in all functions below.
std::string printable_utf8(std::string_view text);

/// A JSON string with its quotes, as `json_text` would give it but quicker.
std::string json_string(std::string_view text);

/// One line of valid JSON, with escapes for the characters that a terminal or an HTML parser would act on.
std::string harmless_json(std::string_view json);

/// A CSV field, quoted if need be. What a spreadsheet would take for a formula gets a leading apostrophe.
std::string csv_field(std::string_view text);

/// For the contents or a quoted attribute of an HTML or SVG element.
std::string html_text(std::string_view text);

}  // namespace ptdecode
