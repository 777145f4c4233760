// A CoreSight trace unit's registers, as people and debuggers write them down.
#pragma once

#include <map>
#include <optional>

#include "decoder/bytes.h"
#include "ptdecode/raw.h"

namespace ptdecode {

/// By Arm's names, in capitals.
using Registers = std::map<std::string, u64>;

/// Those that decoding uses.
inline constexpr std::string_view kEtmRegisterNames[] = {"TRCCONFIGR", "TRCIDR0", "TRCIDR1", "TRCIDR2", "TRCIDR8",
                                                         "TRCDEVARCH", "ETMCR",   "ETMIDR",  "ETMCCER"};

/// The unit that has these registers, without a trace id. Throws BadInput, naming those that are missing.
RawEtm etm_of(const Registers& registers);

/// Decimal, or hexadecimal after 0x.
std::optional<u64> parse_integer(std::string_view text);

std::string in_capitals(std::string_view text);

}  // namespace ptdecode
