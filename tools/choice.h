#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ptdecode/errors.h"
#include "tools/command.h"

namespace ptdecode::tools {

/// The action of an option whose values are `names`, in the order of an enum. `what` is one of them, in a message.
template <class Enum, size_t kCount>
Options::ValueAction choose(Enum& target, const std::array<const char*, kCount>& names, const char* what) {
  return [&target, &names, what](const std::string& name) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end())
      throw BadOption(fmt::format("there is no {} '{}'; there are {}", what, name, fmt::join(names, ", ")));
    target = static_cast<Enum>(found - names.begin());
  };
}

}  // namespace ptdecode::tools
