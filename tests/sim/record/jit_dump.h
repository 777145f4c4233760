// The files that a JIT runtime writes for perf: jit-PID.dump and perf-PID.map, here under SYMFS/tmp.
#pragma once

#include <elf.h>

#include "tests/sim/record/recorder.h"

namespace ptdecode::sim {

class JitDump {
 public:
  explicit JitDump(const Context& context) : pid_(context.pid) {
    constexpr uint32_t kMagic = 0x4a695444;
    constexpr uint64_t kTimeIsTsc = 1;
    dump_.u32(kMagic).u32(1).u32(40).u32(EM_X86_64).u32(0).u32(pid_).u64(context.now).u64(kTimeIsTsc);
  }

  // The runtime maps this file, which is how a reader of perf.data learns of it.
  std::string path() const { return fmt::format("/tmp/jit-{}.dump", pid_); }

  void code_load(const Context& context, uint64_t address, const Bytes& code, const std::string& name) {
    const Bytes body = Bytes()
                           .u32(pid_)
                           .u32(context.tid)
                           .u64(address)
                           .u64(address)
                           .u64(code.size())
                           .u64(loads_++)
                           .text(name)
                           .add(code);
    dump_.u32(0).u32(16 + body.size()).u64(context.now).add(body);
    map_.chars(fmt::format("{:x} {:x} {}\n", address, code.size(), name));
  }

  void write(const std::string& symfs) const {
    write_file(symfs + path(), dump_);
    write_file(fmt::format("{}/tmp/perf-{}.map", symfs, pid_), map_);
  }

 private:
  int pid_;
  uint64_t loads_ = 0;
  Bytes dump_, map_;
};

}  // namespace ptdecode::sim
