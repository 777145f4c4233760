#include <fmt/core.h>

#include <algorithm>

#include "analysis/cursor/history.h"
#include "output/cursor/code_table.h"
#include "output/script/disassembler.h"
#include "output/text/duration.h"
#include "session/phrases.h"

namespace ptdecode {
namespace {

// A kernel ends a killed thread sooner than this, unless it writes a core file.
constexpr u64 kPromptExit = 50'000'000;

constexpr size_t kFramesOfAllThreads = 18;
constexpr size_t kLeastFrames = 5;
constexpr size_t kMostNamedThreads = 10;

class HistoryText {
 public:
  HistoryText(const Session& session, const TraceHistory& history, const HistoryOptions& options)
      : session_(session),
        history_(history),
        sources_(options.sources, session.search_paths().symfs),
        frames_(options.lines != 0
                    ? options.lines
                    : std::max(kFramesOfAllThreads / std::max<size_t>(history.threads.size(), 1), kLeastFrames)) {}

  /// The thread that matters most comes last, where a terminal shows it.
  void write(const TextSink& sink) {
    if (!history_.others.empty()) sink(others());
    for (auto thread = history_.threads.rbegin(); thread != history_.threads.rend(); ++thread) {
      const bool is_first = thread == history_.threads.rbegin() && history_.others.empty();
      sink((is_first ? "" : "\n") + heading(thread->stop) + lines(*thread) + stack(*thread) + findings(*thread));
    }
  }

 private:
  std::string others() const {
    const size_t count = history_.others.size();
    std::string text = fmt::format("{} more thread{} not shown:", count, count == 1 ? " is" : "s are");
    for (const ThreadStop& stop : std::span(history_.others).first(std::min(count, kMostNamedThreads))) {
      text += fmt::format(" {}{}", stop.thread.tid, stop.is_killed() ? " (killed)" : "");
    }
    return text + (count > kMostNamedThreads ? " ...\n" : "\n");
  }

  std::string heading(const ThreadStop& stop) const {
    const std::string time =
        stop.time != 0 ? (history_.rough_times ? " at about " : " at ") + seconds_text(stop.time) : "";
    const std::string count = stop.thread.whole ? fmt::format(", after {} instructions", stop.position + 1) : "";
    return fmt::format("{} {}{}{}\n", thread_in_prose(stop.thread), stop.at_end ? "ends" : "is here", time, count);
  }

  std::string lines(const ThreadHistory& thread) {
    const auto count_of = [](const HistoryRow& row) {
      return row.count == 1 ? "" : fmt::format("{}{} x ", row.count, row.at_least ? "+" : "");
    };
    size_t width = 0;
    for (const HistoryRow& row : thread.rows) width = std::max(width, count_of(row).size());
    CodeTable table(sources_);
    if (!thread.from_start) table.add_note(std::string(width, ' ') + "...");
    for (const HistoryRow& row : thread.rows) {
      std::string margin = fmt::format("{:>{}}", count_of(row), width);
      for (unsigned loop = 0; loop < row.depth; ++loop) margin += "| ";
      if (row.kind == HistoryRow::Kind::Line) {
        table.add(margin, row.code);
      } else {
        table.add_note(margin + note(row));
      }
    }
    return table.text();
  }

  static std::string note(const HistoryRow& row) {
    using enum HistoryRow::Kind;
    switch (row.kind) {
      case Loop: return row.shortened ? "a loop that ends with:" : "this loop:";
      case Gap: return "[trace is lost here]";
      case Untraced: return "[code that was not traced]";
      case Diverted: return "[the kernel goes on elsewhere: a signal, the return from one, or exec]";
      case UnmatchedReturn: return "!! a return that does not match its call, to " + code_in_prose(row.code);
      case Line: break;
    }
    return "";
  }

  std::string stack(const ThreadHistory& thread) {
    return (thread.stop.thread.whole ? "Its stack:\n" : "Its stack, as far as the end of the trace tells:\n") +
           frames(thread.stack);
  }

  std::string frames(const std::vector<NamedCode>& stack) {
    CodeTable table(sources_);
    table.add_stack(stack, frames_);
    return table.text();
  }

  std::string findings(const ThreadHistory& thread) {
    std::string text;
    if (const std::optional<UnmatchedReturn>& found = thread.unmatched_return) {
      const std::string when = found->instructions_since == 0
                                   ? "In its last instruction"
                                   : fmt::format("{} instructions earlier", found->instructions_since);
      text +=
          fmt::format("!! {}, {} returned to {}, but was called from {}.\n", when, code_in_prose(found->stack.front()),
                      code_in_prose(found->target), code_in_prose(found->call));
      if (found->instructions_since != 0) text += "The stack was then:\n" + frames(found->stack);
    }
    if (thread.unmapped_target)
      text += fmt::format("!! It jumped to unmapped memory, at {:#x}.\n", *thread.unmapped_target);
    return thread.stop.at_end ? text + ending(thread) : text;
  }

  std::string ending(const ThreadHistory& thread) const {
    using enum CursorThread::End;
    const CursorThread& ended = thread.stop.thread;
    switch (ended.end) {
      case Exited:
        if (thread.unmapped_target) break;
        return thread.in_system_call ? "It exited.\n" : "It exited, but the trace lacks its last instructions.\n";
      case Raised: return "!! A fatal signal, which it raised itself: it exited within raise() or abort().\n";
      case WithProcess: return "It was stopped when another thread ended the process.\n";
      case Interrupted: break;
      case Unknown: return "The trace has no more of it.\n";
    }
    const std::string where =
        thread.next ? fmt::format("at {}{}", code_in_prose(*thread.next), instruction(thread)) : "there";
    const u64 delay = ended.exit_time - std::min(ended.exit_time, ended.last_time);
    if (delay > kPromptExit && ended.last_time != 0 && !thread.unmapped_target) {
      return fmt::format(
          "!! It was interrupted {}, and exited {} later: a fatal signal, or else the trace lacks its end.\n", where,
          duration_text(delay));
    }
    const auto is_rival = [&](const ThreadStop& stop) {
      return stop.is_killed() && stop.thread.pid == ended.pid && stop.thread.id != ended.id;
    };
    const bool has_rivals =
        !thread.unmapped_target && (std::ranges::any_of(history_.others, is_rival) ||
                                    std::ranges::any_of(history_.threads, is_rival, &ThreadHistory::stop));
    return fmt::format("!! A fatal signal{}: it was stopped {}, and exited without running again.\n",
                       has_rivals ? ", in this thread or another" : "", where);
  }

  /// Only on x86, where a binary has one instruction set.
  std::string instruction(const ThreadHistory& thread) const {
    const u64 address = thread.next->address;
    const Mapping& mapping = *session_.timeline().find(static_cast<SpaceId>(thread.space), address);
    const Isa isa = binary_of(mapping).isa().value_or(Isa::A64);
    const Bytes code = mapping.bytes(mapping.offset_of(address));
    return isa >= Isa::A64 || code.empty() ? "" : " on `" + script::disassemble(code, isa, address) + "`";
  }

  const Session& session_;
  const TraceHistory& history_;
  SourceFiles sources_;
  size_t frames_;
};

}  // namespace

void write_history(const Trace& trace, const HistoryOptions& options, const TextSink& sink) {
  const TraceHistory history = find_history(trace, options);
  HistoryText(session_of(trace), history, options).write(sink);
}

}  // namespace ptdecode
