#include "output/text/escape.h"

#include <fmt/core.h>

#include <algorithm>

#include "decoder/bytes.h"

namespace ptdecode {
namespace {

constexpr std::string_view kReplacement = "\xef\xbf\xbd";

/// One character, or one byte that is not UTF-8.
struct Character {
  std::string_view bytes;
  u32 code = 0;
  bool valid = false;

  bool is_control() const { return code < 0x20 || (code >= 0x7f && code < 0xa0); }
};

Character take_character(std::string_view& text) {
  constexpr u32 kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  const u8 lead = text[0];
  Character result{text.substr(0, 1), lead, lead < 0x80};
  const size_t size = lead >= 0xf8 ? 0 : lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 0;
  if (size != 0 && size <= text.size()) {
    u32 code = lead & (0x7f >> size);
    size_t at = 1;
    for (; at < size && (text[at] & 0xc0) == 0x80; ++at) code = code << 6 | (text[at] & 0x3f);
    if (at == size && code >= kLeast[size] && code < 0x110000 && (code < 0xd800 || code > 0xdfff)) {
      result = {text.substr(0, size), code, true};
    }
  }
  text.remove_prefix(result.bytes.size());
  return result;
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

std::string json_string(std::string_view text) {
  std::string result = "\"";
  while (!text.empty()) {
    const Character c = take_character(text);
    if (!c.valid) {
      result += kReplacement;
    } else if (c.is_control() || c.code == '<' || c.code == 0x2028 || c.code == 0x2029) {
      result += fmt::format("\\u{:04x}", c.code);
    } else {
      if (c.code == '"' || c.code == '\\') result += '\\';
      result += c.bytes;
    }
  }
  result += '"';
  return result;
}

std::string csv_field(std::string_view text) {
  std::string plain = printable(text);
  if (plain.find_first_of("=+-@") == 0) plain.insert(0, 1, '\'');
  if (plain.find_first_of("\",") == std::string::npos) return plain;
  std::string result = "\"";
  for (const char c : plain) result.append(c == '"' ? 2 : 1, c);
  result += '"';
  return result;
}

std::string html_text(std::string_view text) {
  const std::string plain = printable(text);
  std::string result;
  for (std::string_view rest = plain; !rest.empty();) {
    const Character c = take_character(rest);
    switch (c.code) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      case '\'': result += "&#39;"; break;
      default: result += c.valid ? c.bytes : kReplacement;
    }
  }
  return result;
}

}  // namespace ptdecode
