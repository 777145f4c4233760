#include "record/event_rings.h"

#include <fmt/format.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

namespace ptdecode::recorder {
namespace {

/// The recorder wakes when a ring is this part full, and has the rest of it to catch up.
constexpr u64 kWakeFraction = 4;

void require(int result, const char* what) {
  if (result < 0) throw Refusal(fmt::format("cannot {}: {}", what, std::strerror(errno)));
}

RingSizes default_ring_sizes(const EventPlan& plan, u64 ring_count) {
  constexpr u64 kMiB = 1 << 20;
  constexpr u64 kUsualData = kMiB / 2;
  const u64 memory = static_cast<u64>(sysconf(_SC_PHYS_PAGES)) * page_size();
  const u64 share = std::bit_floor(std::max(std::min(512 * kMiB, memory / 16) / ring_count, kUsualData));
  if (!plan.unit) return {std::min(2 * kMiB, share), 0};
  return {kUsualData, std::min(plan.snapshots ? 4 * kMiB : 32 * kMiB, share)};
}

}  // namespace

Ring::Ring(int event, RingSizes sizes, const AuxRules* rules, bool snapshots, const perf_file::Auxtrace& identity)
    : event_(event), identity_(identity), data_(event, 0, page_size() + sizes.data, true) {
  if (data_.memory().empty()) throw refusal_to_map(errno, sizes.data + sizes.aux);
  if (rules == nullptr) return;
  data_.page().aux_offset = data_.memory().size();
  data_.page().aux_size = sizes.aux;
  aux_memory_.emplace(event, data_.memory().size(), sizes.aux, !snapshots);
  if (aux_memory_->memory().empty()) throw refusal_to_map(errno, sizes.data + sizes.aux);
  aux_.emplace(data_.page(), aux_memory_->memory(), *rules);
}

void Ring::take_records(std::vector<u8>& records) {
  perf_event_mmap_page& page = data_.page();
  const Bytes ring = data_.memory().subspan(page_size());
  const u64 head = __atomic_load_n(&page.data_head, __ATOMIC_ACQUIRE);
  for (u64 tail = page.data_tail; tail != head;) {
    const Bytes rest = ring.subspan(tail % ring.size());
    const Bytes part = rest.first(std::min<u64>(rest.size(), head - tail));
    records.insert(records.end(), part.begin(), part.end());
    tail += part.size();
  }
  __atomic_store_n(&page.data_tail, head, __ATOMIC_SEQ_CST);
}

void Ring::switch_trace(bool on) const {
  for (const int event : trace_events_) ioctl(event, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

EventRings::EventRings(const EventPlan& plan, const TargetThreads& threads, RingSizes sizes)
    : sizes_(sizes), epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  using enum PlannedEvent::Role;
  require(epoll_.get(), "make an epoll descriptor");
  const std::vector<i32> online = Host().online_cpus();
  const std::vector<i32> any{-1};
  for (const auto& [role, name, planned] : plan.events) {
    perf_event_attr& attr = events_.emplace_back(Event{planned, name}).attr;
    attr.enable_on_exec = threads.start_at_exec && role != Sideband && role != KernelCode;
    if (role == Trace && !plan.snapshots) attr.aux_watermark = sizes.aux / kWakeFraction;
    if (role != Trigger) {
      attr.watermark = 1;
      attr.wakeup_watermark = sizes.data / kWakeFraction;
    }
    const std::vector<i32>& tids = role == KernelCode ? any : role == Sideband ? threads.watched : threads.recorded;
    const std::vector<i32>& cpus = plan.per_thread && role != KernelCode ? any
                                   : role == Trace                       ? plan.unit->cpus
                                                                         : online;
    for (const i32 cpu : cpus) {
      for (const i32 tid : tids) open_on(plan, events_.size() - 1, tid, cpu);
    }
    if (events_.back().ids.empty()) throw Refusal("all threads to record have ended");
  }
}

void EventRings::open_on(const EventPlan& plan, size_t index, i32 tid, i32 cpu) {
  Event& event = events_[index];
  const PlannedEvent::Role role = plan.events[index].role;
  const bool is_trace = role == PlannedEvent::Role::Trace;
  Descriptor opened = open_event(event.attr, tid, cpu);
  const int descriptor = opened.get();
  if (descriptor < 0 && errno == ESRCH) return;
  if (descriptor < 0) throw refusal_to_open(errno, event.name, event.attr, tid);
  open_.push_back({std::move(opened), role});

  const auto [number, is_new] = ring_numbers_.try_emplace({cpu, cpu == -1 ? tid : -1}, rings_.size());
  if (is_new) {
    rings_.emplace_back(descriptor, sizes_, is_trace ? &plan.unit->rules : nullptr, plan.snapshots,
                        perf_file::Auxtrace{.queue = static_cast<u32>(number->second), .tid = tid, .cpu = cpu});
  } else {
    require(ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, rings_[number->second].event()), "share a buffer");
  }
  if (is_trace) rings_[number->second].add_trace_event(descriptor);
  if (is_trace && !plan.circumstances.filter.empty()) {
    require(ioctl(descriptor, PERF_EVENT_IOC_SET_FILTER, plan.circumstances.filter.c_str()), "set the address filters");
  }
  u64 id = 0;
  require(ioctl(descriptor, PERF_EVENT_IOC_ID, &id), "get the id of an event");
  event.ids.push_back(id);
  id_index_.push_back({id, number->second, cpu, tid});
  wake_on(descriptor);
  if (index == 0) running_.insert(descriptor);
}

void EventRings::enable(std::initializer_list<PlannedEvent::Role> roles) const {
  for (const OpenEvent& event : open_) {
    if (std::ranges::count(roles, event.role) != 0) ioctl(event.descriptor.get(), PERF_EVENT_IOC_ENABLE, 0);
  }
}

// In the plan's order, so that the sideband outlasts what it explains.
void EventRings::disable_all() const {
  for (const OpenEvent& event : open_) ioctl(event.descriptor.get(), PERF_EVENT_IOC_DISABLE, 0);
}

void EventRings::wake_on(int descriptor) const {
  epoll_event wish{.events = EPOLLIN, .data = {.fd = descriptor}};
  require(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &wish), "wait for an event");
}

void EventRings::wait(int milliseconds) {
  std::array<epoll_event, 256> ready{};
  const int count = epoll_wait(epoll_.get(), ready.data(), ready.size(), milliseconds);
  for (int index = 0; index < count; ++index) {
    if ((ready[index].events & EPOLLHUP) == 0) continue;
    const int descriptor = ready[index].data.fd;
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, descriptor, nullptr);
    running_.erase(descriptor);
  }
}

u64 EventRings::lost_records() const {
  u64 lost = 0;
  for (const OpenEvent& event : open_) {
    std::array<u64, 3> value_id_lost{};
    if (read(event.descriptor.get(), value_id_lost.data(), sizeof value_id_lost) > 0) lost += value_id_lost[2];
  }
  return lost;
}

std::unique_ptr<EventRings> open_rings(const EventPlan& plan, const TargetThreads& threads, RingSizes wish) {
  const u64 least = std::max<u64>(32 << 10, 2 * page_size());
  const RingSizes usual =
      default_ring_sizes(plan, plan.per_thread ? threads.watched.size() : Host().online_cpus().size());
  RingSizes sizes{wish.data != 0 ? wish.data : usual.data, wish.aux != 0 && plan.unit ? wish.aux : usual.aux};
  while (true) {
    try {
      return std::make_unique<EventRings>(plan, threads, sizes);
    } catch (const Refusal& refusal) {
      const bool aux_may_shrink = wish.aux == 0 && sizes.aux > least;
      const bool data_may_shrink = wish.data == 0 && sizes.data > least;
      if (refusal.cause() != Refusal::Cause::LockedMemory || !(aux_may_shrink || data_may_shrink)) throw;
      (aux_may_shrink && (sizes.aux > 2 * sizes.data || !data_may_shrink) ? sizes.aux : sizes.data) /= 2;
    }
  }
}

}  // namespace ptdecode::recorder
