#include "record/signals.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <system_error>

namespace ptdecode::recorder {
namespace {

int block_signals(sigset_t& earlier_mask) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGQUIT, SIGTERM, SIGUSR2, SIGCHLD}) sigaddset(&signals, number);
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // it is ignored under nohup
  std::signal(SIGCHLD, SIG_DFL);                                  // if it were ignored, children would leave no status
  const int descriptor = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "cannot take signals");
  sigprocmask(SIG_BLOCK, &signals, &earlier_mask);
  return descriptor;
}

}  // namespace

SignalQueue::SignalQueue() : descriptor_(block_signals(earlier_mask_)) {}

SignalQueue::~SignalQueue() {
  std::signal(SIGUSR2, SIG_IGN);  // a late request for a snapshot must not end the process
  while (take()) continue;
  sigprocmask(SIG_SETMASK, &earlier_mask_, nullptr);
}

std::optional<SignalQueue::Arrival> SignalQueue::take() const {
  signalfd_siginfo info{};
  if (read(descriptor(), &info, sizeof info) <= 0) return std::nullopt;
  return Arrival{static_cast<int>(info.ssi_signo), info.ssi_code == SI_KERNEL};
}

void SignalQueue::wait() const {
  pollfd wish{descriptor(), POLLIN, 0};
  poll(&wish, 1, -1);
}

}  // namespace ptdecode::recorder
