// Makes a guest's threads run one at a time, in an order that depends on the program alone. Left to the host's
// scheduler, they would take other paths through locks, joins and allocators in every run.
#pragma once

#include <semaphore.h>

#include <algorithm>
#include <cstdint>
#include <deque>

namespace ptdecode::sim {

// Only the thread whose turn it is may call a method, so nothing needs a lock. Calls that wait must come from system
// call hooks: QEMU sometimes stops all threads that are in translated code, and would wait for ever.
class Turns {
 public:
  // A thread that waits for its turn.
  struct Waiter {
    Waiter() noexcept { sem_init(&turn, 0, 0); }

    sem_t turn{};
    const volatile uint32_t* futex = nullptr;  // if set, the thread is blocked while this word holds `value`
    uint32_t value = 0;
    bool has_timeout = false;
  };

  // Lets every thread that can run have a turn first.
  void yield(Waiter& self) {
    join(self);
    pass();
    await(self);
  }

  // The three parts of `yield`. A thread that starts another only joins and awaits: the new one has the turn.
  void join(Waiter& self) { queue_.push_back(&self); }

  void pass() {
    auto next = std::ranges::find_if(queue_, [](const Waiter* w) { return !w->futex || *w->futex != w->value; });
    // If all are blocked, one goes on to the real system call, to time out or to be woken by another process.
    if (next == queue_.end()) next = std::ranges::find_if(queue_, &Waiter::has_timeout);
    if (next == queue_.end()) next = queue_.begin();
    if (next == queue_.end()) return;
    Waiter* chosen = *next;
    queue_.erase(next);
    sem_post(&chosen->turn);
  }

  static void await(Waiter& self) {
    while (sem_wait(&self.turn) != 0) continue;  // a signal interrupted it
    self.futex = nullptr;
  }

  // Takes back the last `join`.
  void leave() { queue_.pop_back(); }

  // In the child of a fork, which has no other threads.
  void forget_others() { queue_.clear(); }

 private:
  std::deque<Waiter*> queue_;
};

}  // namespace ptdecode::sim
