// Where CoreSight trace goes: one ETR behind a formatter for all cpus, or a raw TRBE for each.
#pragma once

#include "tests/sim/hardware/trace_unit.h"

namespace ptdecode::sim {

class EtmSink {
 public:
  virtual ~EtmSink() = default;

  virtual void start(const Context& context) = 0;
  // A new segment starts with the A-Sync that this source writes next.
  virtual void mark(uint8_t /*trace_id*/, Segment /*segment*/) {}
  virtual void write(uint8_t trace_id, int queue, const Bytes& trace) = 0;
  virtual void stop(const Context& context) = 0;
  virtual bool wakeup_due(int /*queue*/) const { return false; }
  virtual void finish(uint64_t /*now*/) {}
};

std::unique_ptr<EtmSink> make_etr(const Bus& bus);
std::unique_ptr<EtmSink> make_trbe(const Bus& bus);

}  // namespace ptdecode::sim
