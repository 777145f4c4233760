#pragma once

#include "output/script/code_text.h"
#include "output/script/text_cache.h"

namespace ptdecode::script {

/// Prints samples as JSON Lines, which docs/script.md specifies. Not thread-safe.
class JsonPrinter {
 public:
  /// Changes only if a key goes away or means something else.
  static constexpr std::string_view kFirstLine = "{\"type\":\"header\",\"format\":\"ptdecode-script\",\"version\":1}\n";

  /// It keeps about `budget` bytes.
  JsonPrinter(const Plan& plan, CodeText& code, size_t budget) : plan_(plan), code_(code), cache_(budget) {}

  void print(TextBuffer& out, const Batch& batch, const RawSample& sample);

 private:
  enum Piece : u32 { kThread = 1, kPlace, kFlags, kEvent, kInstruction, kOperationEvents };

  void put_context(TextBuffer& out, const Task& task, i32 cpu, u64 time);
  void put_place(TextBuffer& out, const Task& task, u64 address);
  void put_sample(TextBuffer& out, const Batch& batch, const RawSample& sample, const Style& style);
  void put_operation(TextBuffer& out, const RawSample& sample, const Operation& operation);
  void put_stacks(TextBuffer& out, const Batch& batch, const RawSample& sample, const Style& style);
  void put_sideband(TextBuffer& out, size_t number);

  const Plan& plan_;
  CodeText& code_;
  TextCache cache_;
  TextBuffer scratch_;
  std::vector<u64> frames_;
};

}  // namespace ptdecode::script
