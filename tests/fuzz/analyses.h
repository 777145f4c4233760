// Runs the library's public analyses, and stops them once they have written enough.
#pragma once

#include <stdexcept>

#include "ptdecode/script.h"

namespace ptdecode::fuzz {

/// A short trace can stand for any amount of text. Throws std::runtime_error past the limit.
inline TextSink bounded_sink() {
  return [size = size_t{0}](std::string_view text) mutable {
    if ((size += text.size()) > 64 << 10) throw std::runtime_error("enough");
  };
}

inline void script(const Trace& trace, std::string_view itrace, ScriptOptions options = {}) {
  options.decode.jobs = 1;
  options.itrace = itrace;
  write_script(trace, options, bounded_sink());
}

}  // namespace ptdecode::fuzz
