#pragma once

#include "ptdecode/calls.h"

namespace ptdecode {

/// `to_json` gives the text of one item.
template <class Items, class ToJson>
std::string json_array(const Items& items, const ToJson& to_json) {
  std::string text = "[";
  for (const auto& item : items) text.append(text.size() == 1 ? "" : ",").append(to_json(item));
  return text + "]";
}

/// The document that `calls --format json` prints.
std::string calls_json(const CallProfile& profile);

}  // namespace ptdecode
