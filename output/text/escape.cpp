#include "output/text/escape.h"

#include <fmt/core.h>
#include <utf8.h>

#include <algorithm>

#include "decoder/bytes.h"

namespace ptdecode {
namespace {

/// One character, or one byte that is not UTF-8.
struct Character {
  std::string_view bytes;
  u32 code = 0;
  bool valid = false;

  bool is_control() const { return code < 0x20 || (code >= 0x7f && code < 0xa0); }
};

Character take_character(std::string_view& text) {
  constexpr size_t kLongest = 4;
  const char* const start = text.data();
  const u8 lead = text[0];
  Character result{text.substr(0, 1), lead, lead < 0x80};
  if (!result.valid && utf8::find_invalid(start, start + std::min(text.size(), kLongest)) != start) {
    const char* end = start;
    const u32 code = utf8::unchecked::next(end);
    result = {{start, end}, code, true};
  }
  text.remove_prefix(result.bytes.size());
  return result;
}

void put_in_json(const Character& c, std::string& out) {
  // Inside a script element, '<' could end the element, and the two separators a line.
  if (c.is_control() || c.code == '<' || c.code == 0x2028 || c.code == 0x2029) {
    out += fmt::format("\\u{:04x}", c.code);
  } else {
    out += c.bytes;
  }
}

}  // namespace

bool is_printable(std::string_view text) {
  // Skips ASCII from space to tilde, eight bytes at a time.
  constexpr u64 kOnes = 0x0101010101010101;
  for (; text.size() >= 8; text.remove_prefix(8)) {
    const auto word = load<u64>(reinterpret_cast<const u8*>(text.data()));
    if (((word - ' ' * kOnes) | (word + kOnes) | word) & 0x80 * kOnes) break;
  }
  if (std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; })) return true;
  while (!text.empty()) {
    if (take_character(text).is_control()) return false;
  }
  return true;
}

std::string printable(std::string_view text) {
  if (is_printable(text)) return std::string(text);
  std::string result;
  while (!text.empty()) {
    const Character c = take_character(text);
    if (!c.is_control()) {
      result += c.bytes;
      continue;
    }
    for (const u8 byte : c.bytes) result += fmt::format("\\x{:02x}", byte);
  }
  return result;
}

std::string printable_utf8(std::string_view text) { return utf8::replace_invalid(std::string_view(printable(text))); }

std::string json_string(std::string_view text) {
  std::string result = "\"";
  while (!text.empty()) {
    const Character c = take_character(text);
    if (c.code == '"' || c.code == '\\') result += '\\';
    put_in_json(c.valid ? c : Character{"\uFFFD", 0xfffd}, result);
  }
  result += '"';
  return result;
}

std::string harmless_json(std::string_view json) {
  std::string result;
  result.reserve(json.size());
  while (!json.empty()) put_in_json(take_character(json), result);
  return result;
}

std::string csv_field(std::string_view text) {
  std::string plain = printable_utf8(text);
  if (plain.find_first_of("=+-@") == 0) plain.insert(0, 1, '\'');
  if (plain.find_first_of("\",") == std::string::npos) return plain;
  std::string result = "\"";
  for (const char c : plain) result.append(c == '"' ? 2 : 1, c);
  result += '"';
  return result;
}

std::string folded_frame(std::string_view name) {
  std::string frame = printable(name);
  std::ranges::replace(frame, ';', ':');
  return frame;
}

std::string html_text(std::string_view text) {
  std::string result;
  for (const char c : printable_utf8(text)) {
    switch (c) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      case '\'': result += "&#39;"; break;
      default: result += c;
    }
  }
  return result;
}

}  // namespace ptdecode
