#pragma once

#include <atomic>
#include <memory>
#include <mutex>

namespace ptdecode {

/// A value that its first user makes. Later users take no lock.
template <class T>
class Lazy {
 public:
  template <class Make>
  const T& get(Make make) const {
    if (const T* value = ready_.load(std::memory_order_acquire)) return *value;
    const std::lock_guard lock(mutex_);
    if (!value_) {
      value_.reset(new T(make()));  // unlike make_unique, this needs no move constructor
      ready_.store(value_.get(), std::memory_order_release);
    }
    return *value_;
  }

  /// Null until a `get` has made it.
  const T* if_made() const { return ready_.load(std::memory_order_acquire); }

 private:
  mutable std::atomic<const T*> ready_ = nullptr;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<T> value_;
};

}  // namespace ptdecode
