#include "record/probe/cortex_m.h"

#include <fmt/core.h>

#include <charconv>

#include "ptdecode/errors.h"

namespace ptdecode::probe {
namespace {

// `targets` chooses for this connection only. An hla_target is a Cortex-M behind an adapter such as the ST-Link.
constexpr std::string_view kChooseTarget = R"(
  set found {}
  if {[llength [target names]]} {
    foreach name [list [target current] {*}[target names]] {
      if {[$name cget -type] in {cortex_m hla_target}} {targets $name; set found $name; break}
    }
  }
  set found)";

// `mdw` and `mdh` give "ADDRESS: VALUE", in hex.
constexpr std::string_view kReadRegisters = "[lindex [mdw 0xe000101c] 1] [lindex [mdw 0xe000edf0] 1]";

std::vector<u32> hex_words(std::string_view reply) {
  std::vector<u32> words;
  for (const char* at = reply.begin(); at != reply.end();) {
    const auto [end, error] = std::from_chars(at, reply.end(), words.emplace_back(), 16);
    if (error != std::errc()) throw ConnectionLost("an unexpected reply");
    at = end == reply.end() ? end : end + 1;
  }
  return words;
}

}  // namespace

CortexM::CortexM(OpenOcd& openocd) : openocd_(openocd), name_(openocd.run(kChooseTarget)) {
  if (name_.empty()) throw BadInput("OpenOCD has no Cortex-M among its targets, and no other core can be sampled");
  polled_ = openocd.run("catch poll state; set state").find("polling: off") == std::string::npos;
}

std::vector<CoreReading> CortexM::read(size_t count) {
  // OpenOCD 0.12 polls DHCSR before every command, which would halve the rate and clear the bit kRetired.
  const std::vector<u32> words = hex_words(openocd_.run(
      fmt::format("set words {{}}; poll off; catch {{for {{set i 0}} {{$i < {}}} {{incr i}} {{lappend words {}}}}}; "
                  "poll {}; set words",
                  count, kReadRegisters, polled_ ? "on" : "off")));
  std::vector<CoreReading> readings;
  for (size_t at = 0; at + 1 < words.size(); at += 2) readings.push_back({words[at], words[at + 1]});
  return readings;
}

bool CortexM::waits_at(u32 address) {
  // Two halfwords on either side. One that cannot be read, as before the start of a memory, counts as 0.
  const u32 start = address & ~u32{1};
  const std::vector<u32> code = hex_words(openocd_.run(
      fmt::format("set code {{}}; foreach at {{{} {} {} {}}} {{set half 0; catch {{set half [lindex [mdh $at] 1]}}; "
                  "lappend code $half}}; set code",
                  start - 4, start - 2, start, start + 2)));
  if (code.size() != 4) throw ConnectionLost("an unexpected reply");
  const auto narrow = [&](size_t at) { return code[at] == 0xbf20 || code[at] == 0xbf30; };
  const auto wide = [&](size_t at) { return code[at] == 0xf3af && (code[at + 1] == 0x8002 || code[at + 1] == 0x8003); };
  return wide(0) || narrow(1) || narrow(2) || wide(2);
}

}  // namespace ptdecode::probe
