// `script` and `buildid-list` beside Debian's perf.
#include <gmock/gmock.h>

#include "tests/output/script_text.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/paths.h"

namespace ptdecode::test {
namespace {

using testing::HasSubstr;

void compare(std::string_view name, std::initializer_list<std::string> option_sets) {
  SCOPED_TRACE(name);
  for (const std::string& options : option_sets)
    expect_perfs_text(sim::perf_data_path(name), sim::symfs_path(), options);
}

TEST(ScriptBesidePerf, Fields) {
  compare("pt-stacks-names", {"", "--itrace=b -F +flags,+pid,+addr,+insnlen --ns", "--itrace=c -F +addr,+insn",
                              "--itrace=cr -F -period,-event", "--itrace=cr -F sym,addr",
                              "--itrace=cp -F synth:time,synth -F hw:tid,ip --reltime", "--itrace=cr --deltatime --ns",
                              "--itrace=i100i -F +addr,+flags"});
  compare("pt-thread", {"--itrace=cre", "--itrace=c -F +cpu"});
  compare("pt-cyc", {"--itrace=cr -F +ipc", "--itrace=i1000i -F +ipc"});
}

TEST(ScriptBesidePerf, Stacks) {
  compare("pt-cyc", {"--itrace=i1000ig", "--itrace=i1000ig -F tid,ip --max-stack 3", "--itrace=i1000il8 -F ip,brstack",
                     "--itrace=i1000il8 -F brstacksym,dso", "--itrace=i1000il8 -F ip,brstackoff",
                     "--itrace=i1000il8 -F ip,brstackinsnlen --max-blocks 5"});
}

TEST(ScriptBesidePerf, Shorthands) { compare("pt-cyc", {"--call-trace", "--call-ret-trace", "--insn-trace -S main"}); }

TEST(ScriptBesidePerf, Events) {
  compare("pt-power", {"--itrace=p"});
  compare("pt-ptwrite", {"--itrace=w"});
  compare("pt-tsx", {"--itrace=x -F +flags"});
  compare("pt-overflow", {"--itrace=e"});
  compare("pt-multi", {"--no-itrace --show-task-events --show-mmap-events --show-switch-events"});
}

TEST(ScriptBesidePerf, Header) {
  for (const char* name : {"pt-cpu", "pt-zstd", "etm4-cpu"}) compare(name, {"--header-only"});
}

TEST(ScriptBesidePerf, SourceLines) {
  // The paths in the debug information are relative to the source tree.
  std::filesystem::current_path(PTDECODE_SOURCE);
  for (const char* options :
       {"--itrace=i20000i -F ip,srcline", "--itrace=i20000ig2 -F ip,srcline --max-stack 2 -S marble_texture",
        "--itrace=i20000i -F ip,srccode"}) {
    expect_perfs_text(kDemo + "/perf.data", kDemo + "/symfs", options);
  }
}

TEST(ScriptBesidePerf, BuildIds) {
  const std::string path = sim::perf_data_path("pt-multi");
  EXPECT_TRUE(
      same_text(run({PTDECODE_TOOL, "buildid-list", path}).out, run({"perf", "buildid-list", "-f", "-i", path}).out));
}

TEST(ScriptBesidePerf, RealRecording) {
  const TempDir folder;
  const std::string path = folder / "perf.data";
  const Outcome recorded =
      run({"perf", "record", "-N", "-e", "cpu-clock:u", "-g", "-k", "monotonic", "--user-regs=ax,sp", "-o", path, "--",
           "sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done"});
  if (recorded.status != 0) GTEST_SKIP() << "perf cannot record here: " << recorded.err;
  for (const char* options : {"", "-G -F +pid,+tod,+uregs,+insn --ns", "--show-task-events --show-mmap-events",
                              "--header-only", "--time 10%/5"}) {
    expect_perfs_text(path, "", options);
  }
}

/// Drops branches within a function, as magic-trace's filter does, and prints what it is told of some calls.
constexpr const char* kPlugin = R"(
#include <perf/perf_dlfilter.h>
#include <stdio.h>
#include <string.h>
struct perf_dlfilter_fns perf_dlfilter_fns;
static unsigned long calls;
int start(void** data, void* ctx) {
  int count;
  char** arguments = perf_dlfilter_fns.args(ctx, &count);
  *data = &calls;
  for (int i = 0; i < count; i++) printf("argument %s\n", arguments[i]);
  return count == 1 ? -5 : 0;
}
int filter_event_early(void* data, const struct perf_dlfilter_sample* s, void* ctx) {
  const struct perf_dlfilter_al* from = perf_dlfilter_fns.resolve_ip(ctx);
  const struct perf_dlfilter_al* to = perf_dlfilter_fns.resolve_addr(ctx);
  return to && from->sym && to->sym && !strcmp(from->sym, to->sym);
}
int filter_event(void* data, const struct perf_dlfilter_sample* s, void* ctx) {
  for (unsigned i = 0; i < s->raw_size; i++) printf("%02x", ((const unsigned char*)s->raw_data)[i]);
  if (s->flags != (PERF_DLFILTER_FLAG_BRANCH | PERF_DLFILTER_FLAG_CALL) || ++*(unsigned long*)data % 10) return 0;
  if (!s->addr_correlates_sym) return 0;
  const struct perf_dlfilter_al* from = perf_dlfilter_fns.resolve_ip(ctx);
  struct perf_dlfilter_al to = {sizeof to};
  unsigned length, code = 0;
  const unsigned char* bytes = perf_dlfilter_fns.insn(ctx, &length);
  perf_dlfilter_fns.resolve_address(ctx, s->addr, &to);
  perf_dlfilter_fns.object_code(ctx, s->addr, &code, sizeof code);
  printf("%u %s %s %d/%d %d %llu %llu %llu %d %s %s+%u %llx-%llx %llx %d %02x %u %02x %x %llu|", s->size, s->event,
         from->comm, s->pid, s->tid, s->cpu, s->time, s->period, s->id, s->cpumode, from->dso, from->sym, from->symoff,
         to.sym_start, to.sym_end, to.addr, to.is_64_bit, to.buildid[0], length, bytes[0], code,
         perf_dlfilter_fns.attr(ctx)->config);
  return 0;
}
int stop(void* data, void* ctx) { return printf("%lu calls\n", calls) < 0; }
)";

TEST(ScriptBesidePerf, Dlfilter) {
  const TempDir folder;
  const std::string plugin = folder / "filter.so";
  write_file(folder / "filter.c", kPlugin);
  const Outcome built = run({"cc", "-shared", "-fPIC", "-o", plugin, folder / "filter.c"});
  ASSERT_EQ(built.status, 0) << built.err;
  const auto ours = [&](const std::string& options) {
    return run_script(PTDECODE_TOOL, sim::perf_data_path("pt-overflow"), sim::symfs_path(), options);
  };

  const std::string options = "--itrace=bep --dlfilter " + plugin;
  compare("pt-raytrace", {options + " --dlarg one --dlarg -2"});
  compare("pt-power", {"--itrace=p --dlfilter " + plugin});
  EXPECT_THAT(ours(options).out, HasSubstr("Overflow packet"));
  EXPECT_THAT(ours(options + " --dlarg refuse").err, HasSubstr("start returned -5"));
  EXPECT_THAT(ours("--dlfilter missing.so").err, HasSubstr("cannot load the dlfilter: missing.so"));
}

}  // namespace
}  // namespace ptdecode::test
