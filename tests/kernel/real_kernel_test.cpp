// Debian's kernel, booted in QEMU and recorded there by perf, against what the emulator ran. See record.py.
#include <gmock/gmock.h>

#include <map>
#include <set>

#include "ptdecode/check.h"
#include "ptdecode/samples.h"
#include "session/session.h"
#include "tests/support/paths.h"

namespace ptdecode::test {
namespace {

using testing::Contains;
using testing::IsSupersetOf;
using testing::MatchesRegex;

class RealKernel : public testing::Test {
 protected:
  void SetUp() override {
    if (!exists(folder_ / "truth")) GTEST_SKIP() << "there is no recording; ./dev test makes it";
  }

  Trace open() const { return Trace::open(folder_ / "perf.data", {.symfs = folder_ / "symfs"}); }

  const std::filesystem::path folder_ = std::filesystem::path(PTDECODE_CORPUS).parent_path() / "kernel";
};

TEST_F(RealKernel, EveryInstructionHasItsTrueAddress) {
  const std::string truth = read_file(folder_ / "truth");
  ByteReader addresses(bytes_of(truth));
  const Trace trace = open();
  for (const Sample& sample : Samples(trace, {.itrace = "i1ie", .decode = {.jobs = 2}})) {
    const u64 wanted = addresses.read<u64>();
    if (sample.kind == Sample::Kind::Instruction && sample.ip == wanted) continue;
    FAIL() << sample.event << " at " << std::hex << sample.ip << " for " << wanted << ", with " << std::dec
           << addresses.left() / sizeof wanted << " to go";
  }
  EXPECT_EQ(addresses.left(), 0);
  EXPECT_THAT(trace.warnings(), testing::IsEmpty());
  EXPECT_TRUE(check(trace).ok());
}

TEST_F(RealKernel, TheTraceHasAllThatTheJobDid) {
  const Trace trace = open();
  std::map<std::string, std::set<std::string_view>> called;  // by thread name
  std::set<int> pids;
  size_t filter_runs = 0;
  for (const Sample& sample : Samples(trace, {.itrace = "b"})) {
    if ((sample.flags & (Sample::kConditional | Sample::kInterrupt)) != 0) continue;
    const CodeLocation target = trace.locate(sample.space, sample.target);
    if (target.symbol_offset == 0) called[std::string(sample.comm)].insert({target.symbol, target.binary});
    if (sample.comm == "job") pids.insert(sample.pid);
    // Only the seccomp filter has no name.
    if (target.binary == "[kernel.kallsyms]" && target.symbol.empty()) ++filter_runs;
  }
  EXPECT_THAT(called["job"], IsSupersetOf({"entry_SYSCALL_64", "kernel_clone", "ovl_write_iter", "[vdso]"}));
  EXPECT_THAT(called["job"], Contains(MatchesRegex("bpf_prog_[0-9a-f]{16}_meanwhile")));
  EXPECT_THAT(called["true"], IsSupersetOf({"__libc_start_main", "do_exit"}));
  EXPECT_EQ(pids.size(), 2);
  EXPECT_GE(filter_runs, 10);
}

TEST_F(RealKernel, AModulesFileIsLaidOutAsTheKernelDid) {
  const std::string modules = read_file(folder_ / "perf.data/kcore_dir/modules");
  const u64 start = std::stoull(modules.substr(modules.find("0x")), nullptr, 16);
  const Trace trace = open();
  const Timeline& timeline = session_of(trace).timeline();
  const Binary& kcore = binary_of(*timeline.find(timeline.scope(1, 1, kNever - 1).task.space, start));

  Binaries files(Features{}, {}, {.symfs = folder_ / "symfs"});
  const Binary& module = binary_of(files.kernel_mapping("[overlay]", {}, {start, start + (1 << 20)}));
  ASSERT_GE(module.code_segments().size(), 2);
  ASSERT_GE(module.functions().back().start, module.code_segments()[1].offset);
  for (const Function& function : module.functions()) {
    EXPECT_EQ(kcore.symbol(start + function.start).start, start + function.start) << function.name;
  }
}

}  // namespace
}  // namespace ptdecode::test
