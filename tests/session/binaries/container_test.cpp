// Processes that still run in containers, as a stand-in for /proc shows them.
#include <fmt/format.h>

#include "tests/session/binaries/workshop.h"

namespace ptdecode::test {
namespace {

constexpr u64 kStart = 0x10000;

class Contained : public Workshop {
 protected:
  Contained() { make("app", "on_host", 1); }

  /// A library with one function, whose build id is 0x11 and then `id`.
  void make(const std::string& path, const std::string& function, int id) {
    compile("app.s", fmt::format(".globl {0}\n.type {0}, @function\n{0}: ret\n.size {0}, 1\n", function),
            fmt::format("gcc -shared -nostdlib -Wl,--build-id=0x11{:02x} -o made", id));
    write_file(at(path), read_file(at("made")));
  }

  /// Process `pid` is number 1 in its container. It has its own file at the host's path of `app`, at kStart.
  void start(i32 pid, const std::string& function, int id) {
    const std::string process = fmt::format("host/proc/{}/", pid);
    write_file(at(process + "status"), fmt::format("Name:\tapp\nNStgid:\t{}\t1\nNSpid:\t0\n", pid));
    write_file(at(process + "maps"), fmt::format("{:08x}-00020000 r-xp 00000000 00:2a 77    {}\n", kStart, at("app")));
    make(process + "root" + at("app"), function, id);
  }

  Binaries& open_on_host() { return open({.host = at("host")}); }

  const Binary& app_of(i32 pid, Bytes id = {}, u64 start = kStart) {
    return binary_of(binaries_->user_mapping(pid, at("app"), id, {start, start + 0x10000, 0}));
  }

  static std::string_view function_of(const Binary& binary) { return binary.functions().at(0).name; }
};

TEST_F(Contained, EachHasItsOwnFileAtOnePath) {
  start(7, "first", 2);
  start(8, "second", 3);
  open_on_host();
  EXPECT_EQ(function_of(app_of(6)), "on_host");
  EXPECT_EQ(function_of(app_of(7)), "first");
  EXPECT_EQ(function_of(app_of(8)), "second");
  EXPECT_EQ(app_of(8).name(), at("app"));
}

TEST_F(Contained, TheHeaderMayListSeveralBuildsOfAPath) {
  start(7, "first", 2);
  features_.build_ids = {{at("app"), {0x11, 1}}, {at("app"), {0x11, 2}}, {at("app"), {0x11, 9}}};
  open_on_host();
  EXPECT_EQ(function_of(app_of(6)), "on_host");
  EXPECT_EQ(function_of(app_of(7)), "first");
}

TEST_F(Contained, AProcessThatEndedBorrowsByBuildId) {
  start(7, "first", 2);
  open_on_host();
  const Binary& ended = app_of(99, std::vector<u8>{0x11, 2});
  app_of(7);
  EXPECT_EQ(function_of(ended), "first");
}

TEST_F(Contained, AReusedPidIsNotTakenForTheRecordedProcess) {
  start(7, "stranger", 2);
  open_on_host();
  EXPECT_EQ(function_of(app_of(7, {}, 0x50000)), "on_host");
}

TEST_F(Contained, ThePerfMapGoesByTheInnerPid) {
  start(7, "first", 2);
  write_file(at("host/proc/7/root/tmp/perf-1.map"), "5000 10 compiled\n");
  const Binary& memory = binary_of(open_on_host().user_mapping(7, "//anon", {}, {0x4000, 0x8000, 0}));
  app_of(7);
  EXPECT_EQ(memory.name(), "/tmp/perf-7.map");
  EXPECT_EQ(memory.symbol(0x5000).name, "compiled");

  bundle("bundle");
  open({.symfs = at("bundle")});
  EXPECT_EQ(binary_of(binaries_->user_mapping(7, "//anon", {}, {0x4000, 0x8000, 0})).symbol(0x5000).name, "compiled");
}

TEST_F(Contained, EachHasItsOwnJitdump) {
  for (const i32 pid : {7, 8}) {
    start(pid, "vm", pid);
    write_file(at(fmt::format("host/proc/{}/maps", pid)),
               "00009000-0000a000 r-xp 00000000 00:2a 78 /work/jit-1.dump\n");
    ByteWriter dump;
    dump.put(u32{0x4A695444}, u32{1}, u32{40}, u32{62}, u32{0}, u32{1}, u64{0}, u64{0});
    dump.put(u32{0}, u32{59}, u64{5}, 1, 1, u64{0x5000}, u64{0x5000}, u64{1}, u64{0}, 'f', '\0', static_cast<u8>(pid));
    write_file(at(fmt::format("host/proc/{}/root/work/jit-1.dump", pid)), dump.str());
  }
  open_on_host();
  for (const i32 pid : {7, 8}) {
    const Mapping code = binaries_->jit_loads(pid, "/work/jit-1.dump", 0x9000).at(0).mapping;
    EXPECT_THAT(first(1, code.bytes(code.offset)), testing::ElementsAre(pid));
  }
}

}  // namespace
}  // namespace ptdecode::test
