#pragma once

#include <string_view>
#include <vector>

namespace ptdecode {

/// The pieces of `text` between separators, without the empty ones.
inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, text.find(separator));
    if (!piece.empty()) pieces.push_back(piece);
    text.remove_prefix(piece.size() + (piece.size() < text.size() ? 1 : 0));
  }
  return pieces;
}

}  // namespace ptdecode
