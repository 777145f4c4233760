// Where a load was served. Each family of cpus has codes of its own for that.
#pragma once

#include <array>

#include "ptdecode/operation.h"

namespace ptdecode::spe {

/// By the payload of the data source packet.
using SourceCodes = std::array<Operation::Source, 32>;

/// Those of the cpu with this MIDR_EL1; null if they are not known.
const SourceCodes* source_codes_of(std::uint64_t midr);

/// Sets the `source` of a load or store: by its code if that is known, and otherwise by its events. `codes` may be
/// null.
void find_source(Operation& operation, const SourceCodes* codes);

}  // namespace ptdecode::spe
