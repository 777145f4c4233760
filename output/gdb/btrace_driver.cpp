#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/cursor/named_code.h"
#include "output/gdb/driver.h"

namespace ptdecode::gdb {
namespace {

/// The instructions of one thread that gdb gets.
class BranchTrace {
 public:
  BranchTrace(Inferior& inferior, const ThreadStop& stop, u64 before) : image_(inferior.image) {
    Cursor& cursor = inferior.cursor;
    const u64 last = stop.at_end ? stop.position : stop.position + before / 4;
    const u64 first = stop.position - std::min(stop.position, before);
    CursorPlace end;
    for (bool more = cursor.seek(stop.thread.id, first); more && cursor.place().position <= last;
         more = cursor.forward(Stride::Block)) {
      const CursorPlace& place = cursor.place();
      if (image_.hides(place)) {
        end.events |= place.events & CursorPlace::kGap;
      } else if (image_.holds(place)) {
        if (ranges_.empty() && place.position != 0) add_open_calls(cursor);
        if ((end.events & CursorPlace::kGap) != 0 && end.address != 0) add_gap();
        add_block(end = place, stop.position);
      } else if (place.position <= stop.position) {
        ranges_.clear();
        count_ = place_ = 0;
        end = {};
      } else {
        break;
      }
    }
    is_cut_ = first != 0 || (!ranges_.empty() && first_position_ != 0);
    if (!ranges_.empty()) add_end(end, stop);
  }

  /// The number of the instruction at the stop, from 1; 0 if gdb does not get it.
  u64 place() const { return place_; }
  u64 pc() const { return ranges_.empty() ? 0 : ranges_.back().last; }

  /// Whether the thread's trace begins earlier.
  bool is_cut() const { return is_cut_; }

  std::string xml() const {
    std::string text = "<btrace version=\"1.0\">";
    for (auto range = ranges_.rbegin(); range != ranges_.rend(); ++range) {
      text += fmt::format(R"(<block begin="{:#x}" end="{:#x}"/>)", range->first, range->last);
    }
    return text + "</btrace>";
  }

 private:
  /// Both are addresses of instructions.
  struct Range {
    u64 first;
    u64 last;
  };

  void add(u64 first, u64 last, u64 instructions = 1) {
    ranges_.push_back({first, last});
    count_ += instructions;
    next_ = 0;
  }

  /// gdb takes a range that ends before it starts for lost trace, and warns of it.
  void add_gap() { add(1, 0); }

  /// From the place on.
  void add_block(const CursorPlace& place, u64 stop) {
    const BasicBlock& block = place.block;
    const u64 instructions = std::popcount(block.starts >> (place.address - block.address));
    if (place.position <= stop) place_ = count_ + std::min(instructions, stop - place.position + 1);
    if (place.address == next_ && !ranges_.empty()) {
      ranges_.back().last = last_address(block);
      count_ += instructions;
    } else {
      add(place.address, last_address(block), instructions);
    }
    next_ = block.address + block.size;
  }

  /// gdb's backtrace has only the calls that it has seen. So the history starts with the entries and call instructions
  /// of the frames that are open, and leaves out all else that ran before.
  void add_open_calls(const Cursor& cursor) {
    first_position_ = cursor.place().position;
    const std::vector<CursorFrame> stack = cursor.stack();
    size_t depth = 1;
    while (depth < stack.size() && stack[depth].calls && call_before(stack[depth].address) != 0) ++depth;
    while (depth-- != 0) {
      const CursorFrame& frame = stack[depth];
      const u64 at = depth != 0 ? call_before(frame.address) : frame.address;
      if (frame.entry != 0 && frame.entry != at && kind_at(frame.entry).kind == BranchKind::None)
        add(frame.entry, frame.entry);
      if (depth != 0) add(at, at);
    }
  }

  Instruction kind_at(u64 address) const {
    return decode_instruction(image_.code(address), *image_.program()->binary->isa(), 0);
  }

  /// 0 if no call ends there. The usual lengths come first.
  u64 call_before(u64 return_address) const {
    for (const unsigned length : {5, 6, 3, 2, 7, 4, 8}) {
      const Instruction call = kind_at(return_address - length);
      if (call.length == length && flags_of(call.kind) == flags_of(BranchKind::Call)) return return_address - length;
    }
    return 0;
  }

  /// gdb takes the last instruction for one that is about to run, and has no backtrace there.
  void add_end(const CursorPlace& end, const ThreadStop& stop) {
    if (stop.at_end && (end.events & CursorPlace::kUnmatchedReturn) != 0 && count_ > 1) {
      place_ = count_ - 1;  // if gdb saw where the return went, it would take that for the caller
      return;
    }
    const bool leads_on = end.next != 0 && !is_system_call(end.block);
    const u64 pc = leads_on ? end.next : last_address(end.block);
    if (leads_on && stop.is_killed() && !image_.code(pc).empty()) {  // this one faulted
      add(pc, pc);
      place_ = count_;
    }
    add(pc, pc);
  }

  ProcessImage& image_;
  std::vector<Range> ranges_;
  u64 next_ = 0;   ///< the address that would lengthen the last range
  u64 count_ = 0;  ///< as gdb numbers instructions, in which a gap is one
  u64 place_ = 0;
  u64 first_position_ = 0;
  bool is_cut_ = false;
};

class BtraceDriver final : public Driver {
 public:
  BtraceDriver(Inferior& inferior, u64 instructions) {
    for (const ThreadStop& stop : inferior.stops)
      traces_.emplace_back(inferior, stop, traces_.empty() ? instructions : instructions / 10);
    if (std::ranges::any_of(traces_, &BranchTrace::is_cut)) {
      inferior.session.warn(
          fmt::format("gdb gets at most {} instructions before the place{}; of what ran earlier it has only the calls "
                      "that were open",
                      instructions, traces_.size() > 1 ? ", and a tenth as many of each other thread" : ""));
    }
  }

  std::string_view features() const override {
    return "Qbtrace:bts+;Qbtrace:off+;qXfer:btrace:read+;qXfer:btrace-conf:read+";
  }

  std::vector<std::string> commands() const override {
    std::vector<std::string> commands;
    for (size_t thread = 0; thread < traces_.size(); ++thread) {
      if (traces_[thread].place() == 0) continue;
      commands.push_back(
          fmt::format("pipe thread apply {} record goto {} | cat >/dev/null", thread + 1, traces_[thread].place()));
    }
    return commands;
  }

  u64 pc(size_t thread) override { return traces_[thread].pc(); }

  std::string resume(size_t /*thread*/, bool /*backward*/, bool /*single_step*/, Connection& /*connection*/) override {
    return "T05replaylog:end;";
  }

  std::string answer(std::string_view packet, size_t thread) override {
    if (packet.starts_with("qXfer:btrace-conf:read:"))
      return part_of(R"(<btrace-conf version="1.0"><bts/></btrace-conf>)", packet);
    if (packet.starts_with("qXfer:btrace:read:delta:")) return "E01";
    if (packet.starts_with("qXfer:btrace:read:new:")) return part_of(R"(<btrace version="1.0"></btrace>)", packet);
    if (packet.starts_with("qXfer:btrace:read:all:")) {
      if (std::exchange(xml_thread_, thread) != thread) xml_ = traces_[thread].xml();
      return part_of(xml_, packet);
    }
    const bool needs_no_work = packet.starts_with("Qbtrace") || packet.starts_with("Z0") || packet.starts_with("z0");
    return needs_no_work ? "OK" : "";
  }

 private:
  std::vector<BranchTrace> traces_;
  std::optional<size_t> xml_thread_;
  std::string xml_;
};

}  // namespace

std::unique_ptr<Driver> make_btrace_driver(Inferior& inferior, u64 instructions) {
  return std::make_unique<BtraceDriver>(inferior, instructions);
}

}  // namespace ptdecode::gdb
