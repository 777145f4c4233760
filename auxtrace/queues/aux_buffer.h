#pragma once

#include "decoder/bytes.h"

namespace ptdecode {

/// The payload of an AUXTRACE record, or the AUX data of a sample.
struct AuxBuffer {
  u64 file_offset = 0;  ///< of the payload
  u64 size = 0;         ///< with up to 7 bytes of padding, and no more than the file holds
  u64 offset = 0;       ///< in the kernel's ring, counted from the start of recording
  u64 reference = 0;    ///< the recorder's clock (TSC) when it took the buffer; 0 in a sample
  u32 queue = 0;
  i32 cpu = -1;
  i32 pid = -1;  ///< known only in a sample
  i32 tid = -1;
  u64 record = kNever;  ///< the number of the sample record that holds it, if one does
};

}  // namespace ptdecode
