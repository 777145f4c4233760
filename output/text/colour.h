#pragma once

#include <string>
#include <string_view>

namespace ptdecode {

enum class Colour : char { None = 0, Red = '1', Green = '2' };

/// As in perf: red from 5 percent, green above a half.
inline Colour colour_of_percent(double percent) {
  return percent >= 5 ? Colour::Red : percent > 0.5 ? Colour::Green : Colour::None;
}

/// `text` between a terminal's codes for the colour.
inline std::string coloured(std::string_view text, Colour colour) {
  if (colour == Colour::None) return std::string(text);
  return std::string("\033[3") + static_cast<char>(colour) + 'm' + std::string(text) + "\033[m";
}

}  // namespace ptdecode
