#pragma once

#include <string>

#include "decoder/flow/flow.h"

namespace ptdecode {

/// One line each, without its end, for `dump` and for tests.
std::string describe(Edge edge, Blocks blocks, const Layout& layout);
std::string describe(const Mark& mark, const Flow& flow);

}  // namespace ptdecode
