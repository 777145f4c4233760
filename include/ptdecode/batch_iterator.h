// What lets a range-for run over Samples and ControlFlow.
#pragma once

#include <cstddef>
#include <iterator>
#include <span>

namespace ptdecode {

/// An input iterator over the elements of the spans that `Reader::next_batch` returns, up to an empty one. It must
/// not outlive its reader, and throws what that throws. Not thread-safe.
template <class Reader, class T>
class BatchIterator {
 public:
  using value_type = T;
  using difference_type = std::ptrdiff_t;

  BatchIterator() = default;
  explicit BatchIterator(Reader& reader) : reader_(&reader), rest_(reader.next_batch()) {}

  const T& operator*() const { return rest_.front(); }
  const T* operator->() const { return rest_.data(); }
  bool operator==(std::default_sentinel_t /*end*/) const { return rest_.empty(); }

  BatchIterator& operator++() {
    rest_ = rest_.size() > 1 ? rest_.subspan(1) : reader_->next_batch();
    return *this;
  }

  void operator++(int) { ++*this; }

 private:
  Reader* reader_ = nullptr;
  std::span<const T> rest_;
};

}  // namespace ptdecode
