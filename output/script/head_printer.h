// The start of a line: thread, cpu, time, period and event.
#pragma once

#include <array>

#include "output/script/plan.h"

namespace ptdecode::script {

/// Not thread-safe.
class HeadPrinter {
 public:
  explicit HeadPrinter(const Plan& plan);

  /// Up to the time. `misc` has the letters of that field.
  void put(TextBuffer& out, const Style& style, const Task& task, i32 cpu, u64 time, std::string_view misc = {}) {
    const u64 shown = relative_ && style.has(Field::Time) ? relative_time(time) : time;
    Head& head = heads_[(task.tid + task.machine + 7 * cpu + 29 * style.index) % kHeads];
    if (head.style != &style || head.tid != task.tid || head.cpu != cpu || head.comm != task.comm ||
        head.pid != task.pid || head.machine != task.machine || head.vcpu != task.vcpu ||
        shown - head.second >= kSecond) [[unlikely]] {
      rebuild(head, style, task, cpu, time, shown, misc);
    }
    char* at = put_text(out.room(head.text.size() + 16), head.text.padded());
    if (style.has(Field::Time)) at = put_fraction(at, shown - head.second);
    out.set_end(at);
  }

  /// The period and the event.
  static void put_event(TextBuffer& out, const Style& style, u64 period) {
    if (style.has(Field::Period)) {
      if (period == 1) {
        out.put("         1 ");
      } else {
        out.decimal(period, 10);
        out.put(' ');
      }
    }
    out.put(style.label.padded());
  }

  /// What relative times count from: 0 until a line with a time has been printed.
  u64 origin() const { return origin_; }
  void set_origin(u64 time) { origin_ = time; }

 private:
  static constexpr u64 kSecond = 1'000'000'000;
  static constexpr u32 kHeads = 128;

  /// The text up to the decimal point, which seldom changes on a cpu.
  struct Head {
    const Style* style = nullptr;
    const char* comm = nullptr;
    i32 pid = 0;
    i32 tid = 0;
    i32 cpu = 0;
    MachineId machine = kHost;
    i16 vcpu = 0;
    u64 second = 0;  ///< in nanoseconds
    TextBuffer text;
  };

  char* put_fraction(char* at, u32 nanoseconds) const {
    u64 text = 0;
    if (nanoseconds_) {
      *at++ = static_cast<char>('0' + nanoseconds / 100'000'000);
      text = eight_digits(nanoseconds % 100'000'000);
      std::memcpy(at, &text, 8);
      at[8] = ':';
      at[9] = ' ';
      return at + 10;
    }
    text = eight_digits(nanoseconds / 1000) >> 16 | u64{':'} << 48 | u64{' '} << 56;
    std::memcpy(at, &text, 8);
    return at + 8;
  }

  u64 relative_time(u64 time);
  void rebuild(Head& head, const Style& style, const Task& task, i32 cpu, u64 time, u64 shown, std::string_view misc);

  const Plan& plan_;
  bool nanoseconds_;
  bool relative_;
  u64 origin_ = 0;
  std::array<Head, kHeads> heads_;
};

/// The `misc` field of a record of this type.
std::string misc_letters(u32 type, u16 misc);

}  // namespace ptdecode::script
