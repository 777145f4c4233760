#include "auxtrace/itrace.h"

#include <fmt/core.h>

#include <charconv>
#include <optional>
#include <stdexcept>

#include "decoder/code/instruction.h"
#include "ptdecode/errors.h"

namespace ptdecode {
namespace {

constexpr u64 kMaxStackSize = 1024;

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  Itrace parse() {
    for (skip_separators(); !rest_.empty(); skip_separators()) item(take());
    return result_;
  }

 private:
  void item(char letter) {
    Itrace& r = result_;
    switch (letter) {
      case 'i': r.instructions = true; return period();
      case 'y': r.cycles = true; return period();
      case 'g': r.call_chain = true; return size(r.call_chain_size, Itrace{}.call_chain_size);
      case 'G': r.add_call_chain = true; return size(r.call_chain_size, Itrace{}.call_chain_size);
      case 'l': r.branch_stack = true; return size(r.branch_stack_size, Itrace{}.branch_stack_size);
      case 'L': r.add_branch_stack = true; return size(r.branch_stack_size, Itrace{}.branch_stack_size);
      case 'e': r.errors = true; return sub_flags(r.error_flags);
      case 'd': r.log = true; return sub_flags(r.log_flags);
      case 's': return skip();
      case 'b': r.branches = true; return;
      case 'c': r.branches = r.calls = true; return;
      case 'r': r.branches = r.returns = true; return;
      case 'x': r.transactions = true; return;
      case 'w': r.ptwrites = true; return;
      case 'p': r.power = true; return;
      case 'o': r.aux_output = true; return;
      case 'I': r.interrupts = true; return;
      case 'A': r.approximate_ipc = true; return;
      case 'Z': r.timeless = true; return;
      case 'T': r.kernel_timestamps = true; return;
      case 'q': r.quick = r.quick == 0 ? 1 : 2; return;
      case 'f': r.l1d = true; return;
      case 'm': r.llc = true; return;
      case 't': r.tlb = true; return;
      case 'a': r.remote = true; return;
      case 'M': r.memory = true; return;
      default: fail(letter > ' ' && letter <= '~' ? fmt::format("unknown letter '{}'", letter) : "unknown character");
    }
  }

  // Without a number an earlier period stands.
  void period() {
    const std::optional<u64> count = number();
    if (!count) return;
    skip_separators();
    u64 scale = 1;
    result_.unit = PeriodUnit::Nanoseconds;
    if (accept("i")) {
      result_.unit = PeriodUnit::Instructions;
    } else if (accept("t")) {
      result_.unit = PeriodUnit::Ticks;
    } else if (accept("ms")) {
      scale = 1000000;
    } else if (accept("us")) {
      scale = 1000;
    } else if (!accept("ns") && !rest_.empty()) {
      fail("a period needs a unit: i, t, ms, us or ns");
    }
    if (__builtin_mul_overflow(*count, scale, &result_.period)) fail("the period is too large");
  }

  void size(u32& field, u32 standard) {
    const u64 count = number().value_or(standard);
    if (count == 0 || count > kMaxStackSize) fail(fmt::format("a stack size must be from 1 to {}", kMaxStackSize));
    field = count;
  }

  void skip() {
    const std::optional<u64> count = number();
    if (!count) fail("'s' needs a number");
    result_.skip = *count;
  }

  void sub_flags(SubFlags& flags) {
    for (skip_separators(); rest_.starts_with('+') || rest_.starts_with('-'); skip_separators()) {
      u32& set = take() == '+' ? flags.plus : flags.minus;
      skip_separators();
      if (rest_.empty() || rest_[0] < 'a' || rest_[0] > 'z') fail("'+' and '-' need a lower-case letter");
      set |= 1U << (take() - 'a');
    }
  }

  std::optional<u64> number() {
    skip_separators();
    u64 value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error == std::errc::result_out_of_range) fail("a number is too large");
    if (error != std::errc{}) return std::nullopt;
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  bool accept(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  char take() {
    const char first = rest_.front();
    rest_.remove_prefix(1);
    return first;
  }

  void skip_separators() {
    while (accept(" ") || accept(",")) {
    }
  }

  [[noreturn]] void fail(const std::string& why) const {
    throw BadOption(fmt::format("bad --itrace value '{}': {}", text_, why));
  }

  std::string_view text_;
  std::string_view rest_;
  Itrace result_;
};

}  // namespace

u16 Itrace::branch_filter() const {
  return (calls ? kCall | kAsync | kTraceEnd : 0) | (returns ? kReturn | kTraceBegin : 0);
}

Itrace parse_itrace(std::string_view text) { return Parser(text).parse(); }

}  // namespace ptdecode
