// JSON documents. Only the writers of JSON Lines and of Chrome's format, which must be quick, do without the library.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace ptdecode {

/// Members keep the order in which they were added. Strings may hold any bytes.
using Json = nlohmann::ordered_json;

/// The value on one line, without a line end. Use this and never `dump`: bytes that are not UTF-8 become U+FFFD, and
/// the text is safe on a terminal and inside an HTML script element.
std::string json_text(const Json& value);

/// For a document that is too long to hold: the text of the object `head` with one more member, an array that is left
/// open. Its elements follow, with commas between them, and then kJsonArrayEnd.
std::string json_array_start(Json head, const char* member);
inline constexpr std::string_view kJsonArrayEnd = "]}";

/// Null for an empty string.
inline Json string_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace ptdecode
