// `ptdecode import`, and what other commands make of its bundles.
#include <gmock/gmock.h>

#include <fstream>

#include "tests/sim/truth_reader.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/pt_packets.h"
#include "tests/support/snapshot_files.h"

namespace ptdecode::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr char kCortexM4[] = " --reg ETMCR=0x880,ETMIDR=0x4114f250,ETMCCER=0x18541800 ";
constexpr char kCortexM55[] = " --reg trcconfigr=1,TRCIDR0=0x280006e1,TRCIDR1=0x4100f454 --reg TRCIDR2=4 ";

class Import : public testing::Test {
 protected:
  void save(const std::string& name, const std::vector<u8>& bytes) { write_file(folder_ / name, as_string(bytes)); }

  void save_snapshot(const std::map<std::string, std::string>& files) {
    for (const auto& [name, contents] : files) write_file(folder_ / "saved" / name, contents);
  }

  /// In the test's folder. $1 is the program.
  Outcome shell(const std::string& commands) {
    return run({"bash", "-o", "pipefail", "-c", "cd \"$2\" && " + commands, "bash", PTDECODE_TOOL, folder_.path()});
  }

  /// Returns its warnings.
  std::string import_bundle(const std::string& arguments) {
    const Outcome outcome = shell("$1 import -o bundle " + arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.err;
  }

  /// The bundle's samples on one line.
  std::string script(const std::string& options) {
    return shell("$1 script bundle " + options + " | tr -s ' \\n' ' ' | sed 's/^ //; s/ $//'").out;
  }
  std::string instructions() { return script("--itrace=i1ie -F ip"); }

  TempDir folder_;
};

TEST_F(Import, PtRunsThroughAdjacentPiecesOfMemory) {
  save("trace", PtPackets().sync().pge(0xffd).tnt("N").pgd().bytes());
  save("low@1", from_hex("b80100"));       // ffd: mov $1,%eax, which ends in the next piece
  save("high", from_hex("000075f90f05"));  // 1002: jne ffd; syscall
  EXPECT_EQ(import_bundle("--pt trace --memory high@4096 --memory low@1@0xffd"), "");
  EXPECT_EQ(instructions(), "ffd 1002 1004");
  EXPECT_EQ(shell("$1 import --pt trace --memory high@4096 --memory low@1@0xffd -o - | cmp - bundle").status, 0);
  EXPECT_EQ(shell("rm trace high; $1 check bundle && $1 bundle bundle -o again && $1 check again").status, 0);
}

TEST_F(Import, LaterMemoryPrevailsAndMissingCodeIsNamed) {
  save("trace", PtPackets().tnt("T").sync().pge(0x1000).pgd().pge(0x5000).pgd().bytes());
  save("code", from_hex("9090 0f05"));
  save("patch", from_hex("66"));
  EXPECT_THAT(import_bundle("--pt - --memory code@0x1000 --memory patch@0x1000 <trace"),
              AllOf(HasSubstr("patch overlaps"), HasSubstr("the first 1 bytes"), HasSubstr("was not supplied")));
  EXPECT_EQ(script("--itrace=i1i -F ip"), "1000 1002");
  EXPECT_THAT(import_bundle("--pt trace"), HasSubstr("none of the trace decodes"));
}

TEST_F(Import, ElfFilesGiveNamesWhereverTheyWereLoaded) {
  const std::filesystem::path simulated = sim::case_directory("pt-thread");
  std::string files;
  std::ifstream maps(simulated / "maps.txt");
  std::string path;
  for (u64 offset = 0, size = 0, address = 0; maps >> path >> std::hex >> offset >> size >> address;) {
    files += fmt::format(" --elf {}{}@{:#x}", sim::symfs_path().string(), path, address - offset);
  }
  const std::string arguments = fmt::format("--pt {}/trace.pt{}", simulated.string(), files);
  EXPECT_EQ(import_bundle(arguments), "");
  EXPECT_EQ(shell("$1 script bundle --itrace=i1i -F ip | wc -l").out,
            fmt::format("{}\n", sim::load_truth("pt-thread").instructions));

  // Memory that differs gives the bytes: here, a two-byte NOP and a system call.
  const std::string entry = shell("$1 script bundle --itrace=i1i -F ip -S work | tr -d ' ' | sed -n 1p").out;
  const u64 work = std::stoull(entry, nullptr, 16);
  save("trace", PtPackets().sync().pge(work).pgd().bytes());
  save("patch", from_hex("6690 0f05"));
  EXPECT_THAT(import_bundle(fmt::format("--pt trace --memory patch@{}{}", work, files)), HasSubstr("differs from"));
  EXPECT_EQ(script("--itrace=i1ie -F ip,sym,symoff"), fmt::format("{:x} work+0x0 {:x} work+0x2", work, work + 2));
}

TEST_F(Import, ASnapshotHasAThreadAndMemoryForEachCore) {
  save_snapshot(snapshot_files());
  EXPECT_THAT(import_bundle("saved"), HasSubstr("skipped the trace source ITM_0"));
  EXPECT_EQ(script("--itrace=i1ie -F comm,ip"), "cpu_0 1000 cpu_0 1004 cpu_0 1000 cpu_0 1004 cpu_1 1000 cpu_1 1000");
  EXPECT_THAT(shell("rm saved/code.bin; $1 import saved/snapshot.ini -o bundle").err, HasSubstr("code.bin"));
}

TEST_F(Import, ASnapshotCannotNameFilesOutsideItsFolder) {
  auto files = snapshot_files();
  files["trace.ini"].replace(files["trace.ini"].find("trace.bin"), 0, "sub/../../");
  save_snapshot(files);
  write_file(folder_ / "trace.bin", files["trace.bin"]);
  const Outcome outcome = shell("$1 import saved -o bundle");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("not in the snapshot's folder"));
}

TEST_F(Import, CortexM55LoopsAndChainsItsHandlers) {
  save("code", from_hex("40f005c0"   // 100 wls lr, r0, 10c
                        "00bf00bf"   // 104 nop; nop
                        "0ff005c0"   // 108 le lr, 104
                        "00df 00bf"  // 10c svc 0; nop
                        "fee7"       // 110 b 110
                        "7047"));    // 112 bx lr, which handles all exceptions
  const auto address = [](u32 at) { return "9b" + v4::long_address(at | 1).substr(0, 8); };
  const std::string svc = "06 17" + address(0x10e) + address(0x112) + v4::atoms("E") + "07";
  const std::string chained_nmi = "06 05" + address(0xfffffffe) + address(0x112) + v4::atoms("E") + "07";
  save("trace", from_hex(v4::sync() + "04 83 00010000 00" + v4::atoms("NEN") + svc + chained_nmi + address(0x10e) +
                         v4::atoms("E")));
  EXPECT_EQ(import_bundle(std::string("--etm trace --memory code@0x100") + kCortexM55), "");
  EXPECT_EQ(instructions(), "100 104 106 108 104 106 108 10c 112 112 10e 110");
  EXPECT_THAT(
      script("--itrace=b -F flags,ip,addr"),
      HasSubstr("jcc 108 => 104 syscall 10c => 112 return 112 => fffffffe hw int fffffffe => 112 return 112 => 10e"));
}

TEST_F(Import, CortexM4ComesFromATracePort) {
  save("code", from_hex("00bf fdd1 00df 00bf 7047"));  // 100: nop; bne 100; svc 0; nop; 108: bx lr
  // A-sync; I-sync at 100; EEENE; to 108 by SVC; E; exception exit; to 106; E
  const std::vector<u8> frames = v4::in_frames(from_hex("000000000080 08 20 01010000 cc 84 8942 16 84 76 07 84"), 2);
  std::vector<u8> port = from_hex("0304 05 ffffff7f");
  for (size_t at = 0; at < frames.size(); at += 2) {
    port.insert(port.end(), {frames[at], frames[at + 1]});
    if (at % 22 == 0) port.insert(port.end(), {0xff, 0x7f});
    if (at % 48 == 46) port.insert(port.end(), {0xff, 0xff, 0xff, 0x7f});
  }
  save("port", port);
  const std::string arguments = std::string("--etm port --memory code@0x100") + kCortexM4;
  EXPECT_THAT(import_bundle(arguments + "--trace-id 2"), HasSubstr("skipped 3 bytes"));
  EXPECT_EQ(instructions(), "100 102 100 102 104 108 106");
  EXPECT_THAT(script("--itrace=b -F flags,ip,addr"), HasSubstr("syscall 104 => 108 return 108 => 106"));
  EXPECT_THAT(shell("$1 import -o other " + arguments + "--trace-id 3").err, HasSubstr("only with 0x2"));
}

TEST_F(Import, SpeRecordsKeepTheirTimesAndCode) {
  // A load at 1004 in context 9, with a latency of 9 and the time 100.
  save("records", from_hex("b0 0410000000000080 6409000000 4900 521600 980900 71 6400000000000000"));
  save("code", from_hex("1f2003d5 000040f9"));
  EXPECT_EQ(import_bundle("--spe records --midr 0x410fd0c1 --memory code@0x1000"), "");
  EXPECT_EQ(script("--itrace=M --ns -F time,ip,dso"), "0.000000100: 1004 (/memory-1000)");
}

TEST_F(Import, RefusesWithOneLineAndWritesNothing) {
  save("trace", PtPackets().sync().bytes());
  save("junk", from_hex("0123"));
  save("empty", {});
  const std::pair<const char*, const char*> cases[] = {
      {"", "name the trace"},
      {"trace", "tell its format"},
      {"--pt trace --etm trace", "one trace"},
      {"--pt junk", "no sync point"},
      {"--pt empty", "is empty"},
      {"--pt " PTDECODE_SOURCE "/testdata/demo/perf.data", "is a perf.data"},
      {"--pt trace --trace-id 2", "only with --etm"},
      {"--pt trace --mtc-period 16", "from 0 to 15"},
      {"--pt trace --memory junk", "needs the address"},
      {"--pt trace --memory junk@beef", "bad number"},
      {"--pt trace --memory junk@0xffffffffffffffff", "does not fit"},
      {"--pt trace --elf junk", "not an ELF file"},
      {"--etm trace", "--reg"},
      {"--etm trace --reg TRCIDR0=1", "lack TRCCONFIGR, TRCIDR1, TRCIDR2"},
      {"--etm trace --reg TRCIDR99=1", "no register TRCIDR99"},
      {"--spe trace --elf $1", "is not for Arm"},
      {"--pt trace -o trace", "trace"}};
  for (const auto& [arguments, cause] : cases) {
    const Outcome outcome = shell(std::string("$1 import -o bundle ") + arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(split_lines(outcome.err), testing::ElementsAre(HasSubstr(cause))) << arguments;
  }
  EXPECT_EQ(shell("ls").out, "empty\njunk\ntrace\n");
}

}  // namespace
}  // namespace ptdecode::test
