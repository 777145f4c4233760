#include "session/formats/guest_contexts.h"

#include "session/binaries/binaries.h"

namespace ptdecode {
namespace {

class VcpuContext final : public QueueContext {
 public:
  VcpuContext(QueueContext queue, const Vcpu& vcpu) : QueueContext(std::move(queue)), vcpu_(vcpu) {}

  Scope scope(i32 pid, i32 tid, u64 tick) const override {
    return in_ticks(timeline().guest_scope(vcpu_, pid, tid, clock().moment_at(tick)));
  }

 private:
  const Vcpu& vcpu_;
};

/// It has no switches, so it is asked for the host's thread.
class BareGuestContext final : public QueueContext {
 public:
  using QueueContext::QueueContext;

  Scope scope(i32 pid, i32 tid, u64 tick) const override {
    return in_ticks(timeline().bare_guest_scope(pid, tid, clock().moment_at(tick)));
  }
};

}  // namespace

GuestContexts::GuestContexts(const Timeline& timeline, SidebandClock clock, bool awaits_switches)
    : bare_(std::make_unique<BareGuestContext>(timeline, clock)) {
  std::map<MachineId, u64> addresses;
  for (const Vcpu& vcpu : timeline.vcpus()) {
    const auto [address, added] = addresses.try_emplace(vcpu.machine);
    if (added) switch_addresses_.insert(address->second = vcpu.binaries->kernel_symbol("__switch_to"));
    std::vector<Switch> switches = switches_in_ticks(vcpu.switches, clock, true);
    switches.insert(switches.begin(), Switch{});  // the ids of the host's thread mean nothing in the guest
    QueueContext queue(timeline, clock, std::move(switches), {address->second, awaits_switches});
    by_host_tid_[vcpu.host_tid] = std::make_unique<VcpuContext>(std::move(queue), vcpu);
  }
}

const Context& GuestContexts::run_by(const Task& host) const {
  const auto found = by_host_tid_.find(host.tid);
  return found != by_host_tid_.end() ? *found->second : *bare_;
}

}  // namespace ptdecode
