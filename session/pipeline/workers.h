#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace ptdecode {

/// A pool in which the owning thread is worker 0: it runs jobs while it waits, so N threads keep N cpus busy. Only
/// that thread calls it.
class Workers {
 public:
  class Job;
  using Handle = std::shared_ptr<Job>;

  enum class Priority : bool { Ahead, Awaited };

  /// 0 for as many as the process may use.
  explicit Workers(unsigned count);

  /// Drops the jobs that have not begun, and waits for the rest.
  ~Workers();

  unsigned count() const { return count_; }

  /// `work` is given the number of the worker that runs it.
  Handle submit(Priority priority, std::function<void(unsigned)> work);

  /// Rethrows what the job threw.
  void wait(const Handle& job);

  bool done(const Handle& job);

  /// Drops the job if it has not begun, and otherwise waits for it, ignoring what it threw.
  void abandon(const Handle& job);

 private:
  void serve(unsigned worker);
  bool run_one(unsigned worker, std::unique_lock<std::mutex>& lock);
  void run(Job& job, unsigned worker, std::unique_lock<std::mutex>& lock);

  unsigned count_;
  std::mutex mutex_;
  std::condition_variable submitted_;
  std::condition_variable finished_;
  std::deque<Handle> queues_[2];  ///< by priority
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace ptdecode
