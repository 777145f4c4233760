#pragma once

#include "decoder/bytes.h"

namespace ptdecode::pt {

/// How a snapshot follows the one before it.
struct Overlap {
  size_t new_from = 0;  ///< where its new trace starts; its size if it has none that can be decoded
  bool continues = false;
  size_t padding = 0;  ///< if it continues: bytes at the end of the earlier one that are not trace
};

Overlap find_overlap(Bytes earlier, Bytes later);

}  // namespace ptdecode::pt
