// A small snapshot in Arm's format: two cores that share a buffer, and have other code at the same address.
#pragma once

#include <map>

#include "tests/support/etm_scenario.h"

namespace ptdecode::test {

inline std::string as_string(const std::vector<u8>& bytes) { return {bytes.begin(), bytes.end()}; }

/// The contents by name.
inline std::map<std::string, std::string> snapshot_files() {
  const auto unit = [](int number) {
    return fmt::format(
        "[device]\nname=ETM_{}\nclass=trace_source\ntype=ETM4\n[regs]\nTRCCONFIGR(0x004)=0x41\n"
        "TRCTRACEIDR(id:0x10)={:#x}\nTRCIDR0=0x28000EA1\nTRCIDR1=0x4100F403\nTRCIDR2=0x488\nTRCOTHER=none\n",
        number, 0x10 + number);
  };
  const auto core = [](int number) {
    return fmt::format(
        "[device]\nname=cpu_{}\nclass=core\ntype=Cortex-A53\n[dump1]\nfile=code.bin\naddress=0x1000\n"
        "offset={}\nlength=8 ; a comment\n",
        number, 8 * number);
  };
  // Each names context 1, which must not make them one thread.
  const auto frames = [](u8 id) {
    return as_string(v4::in_frames(from_hex(v4::sync() + v4::trace_on(0x1000, 1) + v4::atoms("EN")), id));
  };
  return {{"snapshot.ini",
           "\xef\xbb\xbf[snapshot]\r\nversion=1.0\r\n\r\n[device_list]\r\ndevice0=cpu0.ini\r\ndevice1=cpu1.ini\r\n"
           "device2=etm0.ini\r\ndevice3=etm1.ini\r\ndevice4=itm.ini\r\n[trace]\r\nmetadata=trace.ini\r\n"},
          {"trace.ini",
           "[trace_buffers]\nbuffers=buffer0\n[buffer0]\nname=ETB\nfile=trace.bin\nformat=coresight\n"
           "[source_buffers]\nETM_0=ETB\nETM_1=ETB\nITM_0=ETB\n[core_trace_sources]\ncpu_0=ETM_0\ncpu_1=ETM_1\n"},
          {"cpu0.ini", core(0)},
          {"cpu1.ini", core(1)},
          {"etm0.ini", unit(0)},
          {"etm1.ini", unit(1)},
          {"itm.ini", "[device]\nname=ITM_0\nclass=trace_source\ntype=ITM\n"},
          {"code.bin", as_string(from_hex("1f2003d5 e1ffff54 01000054 1f2003d5"))},  // nop; b.ne -4 | b.ne 0; nop
          {"trace.bin", frames(0x10) + frames(0x11)}};
}

}  // namespace ptdecode::test
