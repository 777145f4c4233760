// Decoding without a recording: code in memory, and the flow as text.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "decoder/flow/chunk_decoder.h"

namespace ptdecode::test {

/// Bytes from hex digits; spaces are ignored.
std::vector<u8> from_hex(std::string_view digits);

/// One address space, shared by all threads. Thread 1 runs unless `switch_to` says otherwise.
class MemoryContext : public Context {
 public:
  void map(u64 address, std::vector<u8> bytes);
  void switch_to(i32 tid, u64 tick, bool early = false) { switches_.push_back({tick, tid, tid, early}); }
  void set_switch_address(u64 address) { switch_address_ = address; }

  Scope scope(i32 pid, i32 tid, u64 /*tick*/) const override { return {Task{pid != -1 ? pid : tid, tid}}; }
  const Mapping* find(SpaceId space, u64 address) const override;
  std::span<const Switch> switches() const override { return switches_; }
  u64 switch_address() const override { return switch_address_; }
  bool holds_early_switches() const override { return switch_address_ != 0; }

 private:
  struct Region : Code {
    std::vector<u8> contents;
    Mapping mapping;

    Bytes bytes(u64 offset) const override;
  };

  std::deque<Region> regions_;
  std::vector<Switch> switches_{{0, 1, 1}};
  u64 switch_address_ = 0;
};

struct Show {
  bool times = false;  ///< "@TICK" where the time changes
  bool sync = false;   ///< psb and cbr
  bool tasks = false;  ///< changes of thread
};

/// Decodes all chunks in order, and gives a line for each edge and mark (see decoder/flow/flow_text.h).
std::vector<std::string> flow_lines(const ChunkDecoder& decoder, Show show = {});

}  // namespace ptdecode::test
