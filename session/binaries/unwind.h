#pragma once

#include "session/binaries/elf_file.h"

namespace ptdecode {

struct AddressRange {
  u64 start = 0;
  u64 end = 0;
};

/// The link addresses of the functions that .eh_frame and .ARM.exidx describe, in no order. The latter gives no
/// ends, so each of its ranges reaches to the next, and the last to kNever.
std::vector<AddressRange> unwind_ranges(const ElfFile& file);

}  // namespace ptdecode
