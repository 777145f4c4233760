#pragma once

#include <string>

#include "tests/sim/base.h"
#include "tests/sim/capture/format.h"

namespace ptdecode::sim {

// A cursor over one thread of a capture.
class CaptureReader {
 public:
  CaptureReader() = default;
  explicit CaptureReader(const fs::path& directory, const std::string& thread = "main")
      : directory_(directory), words_(read_file<uint64_t>(directory / thread)) {}

  const fs::path& directory() const { return directory_; }
  Tag tag() const { return next_ == words_.size() ? Tag::End : static_cast<Tag>(words_[next_] >> kTagShift); }
  uint64_t value() const { return words_.at(next_) & kValueMask; }
  uint64_t take() { return words_.at(next_++) & kValueMask; }

  std::string take_string() {
    const size_t size = take();
    std::string text(reinterpret_cast<const char*>(words_.data() + next_), size);
    next_ += align_up(size, 8) / 8;
    return text;
  }

  // Whether a block comes next; if so, stack_pointer() is its value on entry to that block.
  bool at_block() {
    if (tag() == Tag::StackPointer) stack_pointer_ = take();
    return tag() != Tag::End && tag() < Tag::Start;
  }
  uint64_t stack_pointer() const { return stack_pointer_; }

 private:
  fs::path directory_;
  std::vector<uint64_t> words_;
  size_t next_ = 0;
  uint64_t stack_pointer_ = 0;
};

}  // namespace ptdecode::sim
