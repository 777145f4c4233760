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

/// How many cpus `DecodeOptions::jobs` stands for.
unsigned cpus_for(unsigned jobs);

/// A pool of threads. Only the thread that owns it calls it, and that is worker 0. With few cpus the owner runs jobs
/// while it waits, so that N threads keep N cpus busy. With many it does not, as all would wait while it is in a job.
class Workers {
 public:
  class Job;
  using Handle = std::shared_ptr<Job>;

  enum class Priority : bool { Ahead, Awaited };

  explicit Workers(unsigned jobs);

  /// Drops the jobs that have not begun, and waits for the rest.
  ~Workers();

  /// With the owner.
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

  bool owner_helps_;
  unsigned count_;
  std::mutex mutex_;
  std::condition_variable submitted_;
  std::condition_variable finished_;
  std::deque<Handle> queues_[2];  ///< by priority
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace ptdecode
