#include <fmt/core.h>

#include <set>
#include <utility>

#include "analysis/cursor/named_code.h"
#include "output/gdb/driver.h"

namespace ptdecode::gdb {
namespace {

// gdb asks for one frame after another, from the innermost on, but for none that is inlined. It tells frames apart by
// a stack address, for which their depth stands in.
// (`send_packet` would be simpler than `maint packet`, but drops the frames that gdb is working on.)
constexpr std::string_view kUnwinder = R"(python import collections, gdb.unwinder
class PtdecodeUnwinder(gdb.unwinder.Unwinder):
    Id = collections.namedtuple("Id", "sp pc")
    stack, index, level = [], 0, 0
    def __call__(self, pending):
        try:
            pc = pending.read_register("pc")
        except gdb.error:  # past the outermost frame
            return None
        outer = self.stack[self.index + 1:]
        if pending.level() > self.level and outer and outer[0][0] == int(pc):
            self.index += 1
        else:
            request = "maint packet qptdecode.stack:%x" % (gdb.selected_thread().num - 1)
            frames = gdb.execute(request, to_string=True).split('"')[-2].split(";")
            self.stack, self.index = [[int(word, 16) for word in frame.split(",")] for frame in frames], 0
        self.level = pending.level()
        address = lambda number: gdb.Value(number).cast(pc.type)
        depth = len(self.stack) - self.index
        info = pending.create_unwind_info(self.Id(address(0x200000 - 16 * depth), address(self.stack[self.index][1])))
        if depth > 1:
            info.add_saved_register("pc", address(self.stack[self.index + 1][0]))
        return info
gdb.unwinder.register_unwinder(None, PtdecodeUnwinder("ptdecode"))
gdb.invalidate_cached_frames())";

constexpr u64 kStepsBetweenPolls = 1 << 16;

class SteppingDriver final : public Driver {
 public:
  explicit SteppingDriver(Inferior& inferior) : inferior_(inferior), cursor_(inferior.cursor) {
    for (const ThreadStop& stop : inferior.stops) positions_.push_back(stop.position);
  }

  std::string_view features() const override { return "ReverseStep+;ReverseContinue+;swbreak+;vContSupported+"; }

  std::vector<std::string> commands() const override {
    return {"set displaced-stepping off", "set print frame-arguments presence", std::string(kUnwinder)};
  }

  u64 pc(size_t thread) override { return go_to(thread).address; }

  std::string resume(size_t thread, bool backward, bool single_step, Connection& connection) override {
    go_to(thread);
    bool told_of_gap = false;
    for (u64 steps = 1;; ++steps) {
      const u8 events_left = ends_block() ? cursor_.place().events : 0;
      if (!(backward ? cursor_.back() : cursor_.forward())) break;
      const CursorPlace& place = cursor_.place();
      const u8 events = !backward ? events_left : ends_block() ? place.events : 0;
      if ((events & CursorPlace::kGap) != 0 && !std::exchange(told_of_gap, true)) {
        connection.send("O" + hex_of("warning: it passed a place where trace is lost\n"));
      }
      if (steps % kStepsBetweenPolls == 0 && connection.is_interrupted()) return "T02";
      if (inferior_.image.hides(place)) continue;
      if (!inferior_.image.holds(place)) break;
      positions_[thread] = place.position;
      if (single_step) return "T05";
      if (breakpoints_.contains(place.address)) return "T05swbreak:;";
    }
    return backward ? "T05replaylog:begin;" : "T05replaylog:end;";
  }

  std::string answer(std::string_view packet, size_t /*thread*/) override {
    if (packet.starts_with("qptdecode.stack:")) {
      std::string_view number = packet.substr(packet.find(':') + 1);
      return stack(take_hex(number) % positions_.size());
    }
    if (!packet.starts_with("Z0,") && !packet.starts_with("z0,")) return "";
    std::string_view fields = packet.substr(3);
    if (packet[0] == 'Z') {
      breakpoints_.insert(take_hex(fields));
    } else {
      breakpoints_.erase(take_hex(fields));
    }
    return "OK";
  }

 private:
  const CursorPlace& go_to(size_t thread) {
    cursor_.seek(inferior_.stops[thread].thread.id, positions_[thread]);
    return cursor_.place();
  }

  bool ends_block() const { return cursor_.place().address == last_address(cursor_.place().block); }

  /// ADDRESS,FUNCTION for each frame, with semicolons between them. The latter is a number that its name gives.
  std::string stack(size_t thread) {
    go_to(thread);
    std::string text;
    for (const CursorFrame& frame : cursor_.stack()) {
      if (frame.address == 0) break;
      const auto function = static_cast<u32>(std::hash<std::string_view>()(frame.function));
      text += fmt::format("{}{:x},{:x}", text.empty() ? "" : ";", frame.address, function);
    }
    return text;
  }

  Inferior& inferior_;
  Cursor& cursor_;
  std::vector<u64> positions_;  ///< by thread
  std::set<u64> breakpoints_;
};

}  // namespace

std::unique_ptr<Driver> make_stepping_driver(Inferior& inferior) { return std::make_unique<SteppingDriver>(inferior); }

}  // namespace ptdecode::gdb
