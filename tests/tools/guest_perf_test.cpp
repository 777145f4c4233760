// `script` beside Debian's perf, on recordings of a KVM guest.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/output/script_text.h"
#include "tests/support/guest_cases.h"

namespace ptdecode::test {
namespace {

/// Sorted, since the order of samples with equal times on different cpus is free.
std::vector<std::string> sorted_lines(const std::string& program, const std::string& name, const std::string& file,
                                      const std::string& options) {
  const Outcome outcome = run_script(program, guest_file(name + "/" + file), guest_file(name + "/symfs"), options);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.err, "");
  std::vector<std::string> lines = split_lines(outcome.out);
  std::ranges::sort(lines);
  return lines;
}

void compare(const std::string& name, const std::string& options, const std::string& file = "perf.data") {
  const std::vector<std::string> ours = sorted_lines(PTDECODE_TOOL, name, file, options);
  const std::vector<std::string> perfs = sorted_lines("perf", name, file, options);
  EXPECT_GT(ours.size(), 20) << options;
  EXPECT_TRUE(same_text(fmt::to_string(fmt::join(ours, "\n")), fmt::to_string(fmt::join(perfs, "\n")))) << options;
}

TEST(GuestBesidePerf, Kernel) {
  for (const std::string name : {"kernel", "timeless"}) {
    const std::string kernel = "--guestkallsyms " + guest_kallsyms(name);
    compare(name, kernel + " --itrace=be --ns -F +flags,+addr,+machine_pid,+vcpu");
    compare(name, kernel + " --itrace=i1ie --ns -F +flags,+insn");
  }
  compare("kernel", "--guestkallsyms " + guest_kallsyms("kernel") + " --itrace=i1uspe --ns");
}

TEST(GuestBesidePerf, HypervisorsCode) {
  compare("code", "--guest-code --itrace=be --ns -F +flags,+addr,+ipc");
  compare("code", "--guest-code --itrace=i1ie --ns -F +ipc");
}

// perf changes the guest's thread at the time of a record, and ptdecode where it really changes. So threads and times
// are compared only in the guest's programs.
TEST(GuestBesidePerf, InjectedSideband) {
  compare("system", "--itrace=be -F machine_pid,vcpu,cpu,flags,ip,addr,sym,symoff,dso", "injected.data");
  compare("system", "--itrace=b --ns -F +machine_pid,+vcpu,+pid --dsos /opt/demo/server,/opt/demo/packer",
          "injected.data");
  compare("system", "--no-itrace --show-task-events --show-mmap-events --show-switch-events -F +machine_pid,+vcpu",
          "injected.data");
}

}  // namespace
}  // namespace ptdecode::test
