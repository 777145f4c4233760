#include "session/pipeline/workers.h"

#include <sched.h>

#include <algorithm>
#include <system_error>

namespace ptdecode {
namespace {

// The merge is one thread's work, and each further thread costs memory.
constexpr unsigned kMaxWorkers = 64;
constexpr unsigned kMostCpusForOwnerToHelp = 4;

unsigned usable_cpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : std::thread::hardware_concurrency();
}

}  // namespace

class Workers::Job {
 public:
  explicit Job(std::function<void(unsigned)> work) : work(std::move(work)) {}

  std::function<void(unsigned)> work;
  std::exception_ptr failure;
  bool begun = false;
  bool done = false;
  bool awaited = false;  ///< the owner may be asleep until it is done
};

unsigned cpus_for(unsigned jobs) { return std::clamp(jobs != 0 ? jobs : usable_cpus(), 1U, kMaxWorkers); }

Workers::Workers(unsigned jobs)
    : owner_helps_(cpus_for(jobs) <= kMostCpusForOwnerToHelp), count_(cpus_for(jobs) + (owner_helps_ ? 0 : 1)) {
  try {
    for (unsigned worker = 1; worker < count_; ++worker) threads_.emplace_back([this, worker] { serve(worker); });
  } catch (const std::system_error&) {
    count_ = threads_.size() + 1;  // the system allows no more, and fewer do the same work
    owner_helps_ = true;
  }
}

Workers::~Workers() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  submitted_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

Workers::Handle Workers::submit(Priority priority, std::function<void(unsigned)> work) {
  auto job = std::make_shared<Job>(std::move(work));
  {
    const std::lock_guard lock(mutex_);
    queues_[static_cast<size_t>(priority)].push_back(job);
  }
  submitted_.notify_one();
  return job;
}

void Workers::wait(const Handle& job) {
  std::unique_lock lock(mutex_);
  if (owner_helps_ && !job->begun) run(*job, 0, lock);
  job->awaited = true;
  while (!job->done) {
    if (!owner_helps_ || !run_one(0, lock)) finished_.wait(lock);
  }
  for (auto& queue : queues_) {
    while (!queue.empty() && queue.front()->begun) queue.pop_front();
  }
  if (job->failure) std::rethrow_exception(job->failure);
}

bool Workers::done(const Handle& job) {
  const std::lock_guard lock(mutex_);
  return job->done;
}

void Workers::abandon(const Handle& job) {
  std::unique_lock lock(mutex_);
  if (!job->begun) job->begun = job->done = true;
  job->awaited = true;
  finished_.wait(lock, [&] { return job->done; });
}

void Workers::serve(unsigned worker) {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (!run_one(worker, lock)) submitted_.wait(lock);
  }
}

bool Workers::run_one(unsigned worker, std::unique_lock<std::mutex>& lock) {
  for (const Priority priority : {Priority::Awaited, Priority::Ahead}) {
    for (auto& queue = queues_[static_cast<size_t>(priority)]; !queue.empty();) {
      const Handle job = std::move(queue.front());
      queue.pop_front();
      if (job->begun) continue;
      run(*job, worker, lock);
      return true;
    }
  }
  return false;
}

void Workers::run(Job& job, unsigned worker, std::unique_lock<std::mutex>& lock) {
  job.begun = true;
  lock.unlock();
  try {
    job.work(worker);
  } catch (...) {
    job.failure = std::current_exception();
  }
  job.work = nullptr;
  lock.lock();
  job.done = true;
  if (job.awaited) finished_.notify_one();
}

}  // namespace ptdecode
