// The width of the callindent field. As in perf it changes in steps, and seldom, so that what follows lines up. So each
// line depends on those before it. A worker starts from a guess, and the lines that it got wrong are padded anew.
#pragma once

#include <utility>
#include <vector>

#include "output/script/text_buffer.h"

namespace ptdecode::script {

inline constexpr size_t kIndentStep = 4;  ///< for each frame

class IndentColumn {
 public:
  /// The text of one line's field.
  struct Cell {
    u32 end;  ///< its offset in the batch's text, before the padding
    u32 size;
  };

  /// What `repad` needs to know of a batch's text.
  struct Log {
    u32 first_width = 0;
    u32 last_width = 0;
    std::vector<Cell> cells;
  };

  u32 width() const { return width_; }

  /// Until `end_log`.
  void begin_log(Log& log, u32 guessed_width) {
    log.cells.clear();
    log.first_width = width_ = guessed_width;
    log_ = &log;
  }

  void end_log() { std::exchange(log_, nullptr)->last_width = width_; }

  /// Returns the spaces that must follow a field's text.
  u32 padding(const Cell& cell) {
    if (log_ != nullptr) log_->cells.push_back(cell);
    width_ = width_after(width_, cell.size);
    return width_ - cell.size;
  }

  /// Goes on with text that another column has logged. Its first lines are put into `out` with the right padding. The
  /// rest, which is right as it is, is returned.
  std::string_view repad(std::string_view text, const Log& log, TextBuffer& out) {
    u32 guessed = log.first_width;
    size_t done = 0;
    for (const Cell& cell : log.cells) {
      if (guessed == width_) break;
      guessed = width_after(guessed, cell.size);
      out.put(text.substr(done, cell.end - done));
      out.spaces(padding(cell));
      done = cell.end + (guessed - cell.size);
    }
    if (guessed == width_) width_ = log.last_width;
    return text.substr(done);
  }

 private:
  static u32 width_after(u32 width, u32 size) {
    constexpr u32 kStep = 32;
    constexpr u32 kMostSlack = 52;
    const bool fits = size <= width && (size == 0 || size + kMostSlack >= width);
    return fits ? width : (size + 4 + kStep - 1) / kStep * kStep;
  }

  u32 width_ = 0;
  Log* log_ = nullptr;
};

}  // namespace ptdecode::script
