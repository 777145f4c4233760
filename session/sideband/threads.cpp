#include "session/sideband/threads.h"

#include "session/limits.h"

namespace ptdecode {

Threads::Threads() { rename(0, 0, "swapper", false, 0); }

Threads::Thread Threads::newborn(i32 pid, i32 tid, Moment moment) {
  if (pid != tid && pid != -1) return {.pid = pid, .process = meet(pid, pid, moment).process};
  processes_.emplace_back();
  return {.pid = pid, .process = static_cast<Process>(processes_.size() - 1)};
}

Threads::Thread Threads::meet(i32 pid, i32 tid, Moment moment) {
  History<Thread>& history = threads_[tid];
  Thread thread = history.latest();
  if (thread.process == 0) {
    check_limit(threads_.size(), kMaxThreads, "threads");
    thread = newborn(pid, tid, moment);
  } else if (thread.pid == -1 && pid != -1) {
    thread.pid = pid;
    if (pid != tid) thread.process = meet(pid, pid, moment).process;
  } else {
    return thread;
  }
  history.set(moment, thread);
  return thread;
}

void Threads::rename(i32 pid, i32 tid, std::string_view comm, bool exec, Moment moment) {
  Thread thread = meet(pid, tid, moment);
  thread.comm = names_.emplace(comm).first->c_str();
  if (exec) ++thread.life;
  threads_[tid].set(moment, thread);
}

void Threads::fork(const Fork& fork, bool copy_mappings, Moment moment) {
  const auto reborn = [&](i32 pid, i32 tid) {
    Thread thread = newborn(pid, tid, moment);
    thread.life = threads_[tid].latest().life + 1;
    check_limit(threads_.size(), kMaxThreads, "threads");
    return thread;
  };
  Thread parent = meet(fork.parent_pid, fork.parent_tid, moment);
  if (parent.pid != fork.parent_pid) {  // its tid was reused, and the record of that was lost
    parent = reborn(fork.parent_pid, fork.parent_tid);
    threads_[fork.parent_tid].set(moment, parent);
  }
  Thread child = reborn(fork.pid, fork.tid);
  child.comm = parent.comm;
  if (copy_mappings && mappings(child.process).latest() == 0) {
    mappings(child.process).set(moment, mappings(parent.process).latest());
  }
  threads_[fork.tid].set(moment, child);
}

Threads::Thread Threads::at(i32 tid, Moment moment, Moment& until) const {
  const auto found = threads_.find(tid);
  return found == threads_.end() ? Thread{} : found->second.at(moment, until);
}

}  // namespace ptdecode
