#pragma once

#include "decoder/bytes.h"

struct _ocsd_etmv4_i_pkt;

namespace ptdecode::etm {

/// Keeps the ETMv4 packets from OpenCSD 1.3 that it cannot take:
/// - a huge Cancel, which it works off one by one against a counter that it never initialises;
/// - a Mispredict that discards an address, after which it reads through a stale iterator;
/// - whatever commits an exception or a Q element before its address, which it then takes from an empty stack.
class OpenCsdGuard {
 public:
  /// `max_depth` is TRCIDR8.
  explicit OpenCsdGuard(u32 max_depth) : max_depth_(max_depth) {}

  /// Must see every packet, in order.
  bool admits(const _ocsd_etmv4_i_pkt& packet);

 private:
  bool admits_speculation(const _ocsd_etmv4_i_pkt& packet);
  bool cancel(u32 count);

  u32 max_depth_;
  bool awaits_address_ = false;
  u64 bare_atoms_ = 0;  ///< bit n: the nth newest P0 element is known to be an atom with no address after it
};

}  // namespace ptdecode::etm
