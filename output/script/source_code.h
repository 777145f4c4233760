#pragma once

#include <unordered_map>

#include "analysis/common/symbolizer.h"
#include "output/script/text_buffer.h"
#include "output/text/source_files.h"

namespace ptdecode::script {

/// The `srccode` field: a line of source whenever a thread moves to another. Not thread-safe.
class SourceCode {
 public:
  void put(TextBuffer& out, const Task& task, const Location& location);

 private:
  struct Line {
    u32 number = 0;
    const std::string* text = nullptr;  ///< null if it cannot be had
  };

  Line find(const Location& location);

  SourceFiles files_;
  std::unordered_map<const Binary*, std::unordered_map<u64, Line>> lines_;
  std::unordered_map<i32, const std::string*> shown_;  ///< by thread
};

}  // namespace ptdecode::script
