// The writers of each format, behind `write_calls`.
#pragma once

#include <array>

#include "decoder/bytes.h"
#include "output/text/json.h"
#include "ptdecode/calls.h"

namespace ptdecode {

/// A part of two calls: of the slowest, and then of the typical one.
struct ComparedPart {
  std::string name;
  std::array<u64, 2> durations{};
  std::array<u64, 2> calls{};

  i64 excess() const { return static_cast<i64>(durations[0] - durations[1]); }
};

/// The part that differs most comes first.
std::vector<ComparedPart> compared_parts(const CallProfile& profile);

/// A line of bounded width that says what kind of time it was, and where.
std::string cause_text(const Cause& cause);

std::string calls_text(const CallProfile& profile, const CallLayout& layout);

/// The document that `calls --format json` prints.
Json calls_json(const CallProfile& profile);

}  // namespace ptdecode
