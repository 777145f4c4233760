// The contexts of a trace that can enter guests (virtual machines).
#pragma once

#include <map>
#include <set>

#include "session/formats/queue_context.h"

namespace ptdecode {

/// The virtual cpus of all guests. All queues share them, since the host moves their threads from cpu to cpu.
class GuestContexts {
 public:
  /// `awaits_switches` is as KernelSwitch::awaited.
  GuestContexts(const Timeline& timeline, SidebandClock clock, bool awaits_switches);

  const Context& run_by(const Task& host) const;
  bool is_switch_address(u64 address) const { return switch_addresses_.contains(address); }

 private:
  std::unique_ptr<Context> bare_;
  std::map<i32, std::unique_ptr<Context>> by_host_tid_;
  std::set<u64> switch_addresses_;
};

/// The context of a queue of the host.
class HostContext final : public QueueContext {
 public:
  HostContext(QueueContext queue, std::shared_ptr<const GuestContexts> guests)
      : QueueContext(std::move(queue)), guests_(std::move(guests)) {}

  const Context* guest(const Task& host) const override {
    return timeline().is_raw() ? nullptr : &guests_->run_by(host);
  }

  bool is_switch_address(u64 address) const override {
    return address == QueueContext::switch_address() || guests_->is_switch_address(address);
  }

 private:
  std::shared_ptr<const GuestContexts> guests_;
};

}  // namespace ptdecode
