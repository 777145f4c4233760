#pragma once

#include <csignal>
#include <optional>

#include "session/perfdata/storage.h"

namespace ptdecode::recorder {

/// While it exists, the signals that concern a recorder are blocked, and read from a descriptor instead.
class SignalQueue {
 public:
  struct Arrival {
    int number = 0;
    bool from_terminal = false;  ///< so the whole process group has got it
  };

  SignalQueue();
  ~SignalQueue();
  SignalQueue(const SignalQueue&) = delete;
  SignalQueue& operator=(const SignalQueue&) = delete;

  int descriptor() const { return descriptor_.get(); }

  /// The mask from before, which a child should get.
  const sigset_t& earlier_mask() const { return earlier_mask_; }

  std::optional<Arrival> take() const;
  void wait() const;

 private:
  sigset_t earlier_mask_{};
  Descriptor descriptor_;
};

}  // namespace ptdecode::recorder
