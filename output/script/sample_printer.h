#pragma once

#include <set>

#include "output/script/code_text.h"
#include "output/script/head_printer.h"
#include "output/script/indent_column.h"
#include "output/script/source_code.h"
#include "output/script/text_cache.h"

namespace ptdecode::script {

/// Prints samples one by one, in perf's text. Not thread-safe.
class SamplePrinter {
 public:
  /// It keeps about `budget` bytes.
  SamplePrinter(const Plan& plan, CodeText& code, HeadPrinter& head, IndentColumn& column, size_t budget)
      : plan_(plan), code_(code), head_(head), column_(column), cache_(budget) {}

  void print(TextBuffer& out, const Batch& batch, const RawSample& sample);

  /// Starts to fetch what `print` will need for a later sample: a large program's text is far from the processor.
  void prefetch(const RawSample& sample) {
    const Style* style = plan_.style_of(sample);
    if (style == nullptr) return;
    if (style->plain_like) style = &plan_.styles[*style->plain_like];
    cache_.prefetch(sample.task.space, sample.ip, variant_of(Piece::Place, *style));
    if (style->is_branch) cache_.prefetch(sample.task.space, sample.addr, variant_of(Piece::Place, *style));
  }

 private:
  /// The pieces of text that are cached by address.
  enum class Piece : u8 { Place = 1, SourceLine, Frame, BranchEnd, Instruction, Flags, Caller, Callee, DataSource };

  static u32 variant_of(Piece piece, const Style& style) { return style.index << 8 | static_cast<u8>(piece); }

  template <class Write>
  void put_cached(TextBuffer& out, Piece piece, const Style& style, SpaceId space, u64 address, Write&& write) {
    out.put(cache_.get(space, address, variant_of(piece, style), write));
  }

  void print_record(TextBuffer& out, size_t number);
  void print_plain_operation(TextBuffer& out, const Batch& batch, const RawSample& sample, const Style& style);
  void put_branch(TextBuffer& out, const Batch& batch, const RawSample& sample, const Style& style);
  void put_other(TextBuffer& out, const Batch& batch, const RawSample& sample, const Style& style);

  void put_address(TextBuffer& out, const Style& style, const Task& task, u64 address);
  void put_source_line(TextBuffer& out, const Style& style, const RawSample& sample);
  void put_data_source(TextBuffer& out, u64 word, const Style& style);
  void put_chain(TextBuffer& out, const Batch& batch, const RawSample& sample, const Style& style);
  void put_branch_stack(TextBuffer& out, const Batch& batch, const RawSample& sample, const Style& style);
  void put_instructions(TextBuffer& out, const Batch& batch, const RawSample& sample, const Style& style);
  void put_call_indent(TextBuffer& out, const RawSample& sample, const Style& style);

  const Plan& plan_;
  CodeText& code_;
  HeadPrinter& head_;
  IndentColumn& column_;
  TextCache cache_;
  SourceCode source_;
  std::vector<u64> frames_;
  TextBuffer operation_head_;  ///< the last operation's text before and after its event
  TextBuffer operation_tail_;
  size_t data_source_width_ = 0;   ///< as in perf, that of the longest so far
  std::set<std::string> unnamed_;  ///< interns the names made up for threads without one
};

/// The address of the function that a call or a return is about; 0 for other branches.
inline u64 called_address(const RawSample& sample) {
  if (sample.flags & (kCall | kTraceBegin)) return sample.addr;
  return sample.flags & (kReturn | kTraceEnd) ? sample.ip : 0;
}

}  // namespace ptdecode::script
