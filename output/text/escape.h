// Names from a trace or a binary are arbitrary bytes. These functions, and `printable`, keep them text.
#pragma once

#include <string>
#include <string_view>

#include "ptdecode/text.h"

namespace ptdecode {

/// Whether `printable` would leave the text as it is.
bool is_printable(std::string_view text);

/// A JSON string with its quotes, safe inside an HTML script element too. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

/// A CSV field, quoted if need be. What a spreadsheet would take for a formula gets a leading apostrophe.
std::string csv_field(std::string_view text);

/// For the contents or a quoted attribute of an HTML or SVG element.
std::string html_text(std::string_view text);

}  // namespace ptdecode
