// The kernel's code as a timeline has it: from kcore, a copy or the running kernel's, and from the header.
#include <fmt/format.h>
#include <linux/bpf.h>

#include "session/binaries/bpf_code.h"
#include "session/sideband/timeline.h"
#include "tests/session/binaries/workshop.h"

namespace ptdecode::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr u64 kText = 0xffffffff81000000;
constexpr u64 kModule = 0xffffffffc0000000;
constexpr u64 kGenerated = kModule + 0x8000;  ///< kcore has code here, and from kFree on none
constexpr u64 kFree = kModule + 0x9000;
constexpr u32 kBpfProgInfo = 25;
constexpr int kNothing = -1;

/// One program of BPF_PROG_INFO, with two functions of one byte each. Each byte of their tags is `tag`.
ByteWriter& add_program(ByteWriter& section, u64 address, u8 tag, u8 code) {
  const ByteWriter data = ByteWriter()
                              .put(address, address + 64, u32{1}, u32{1})
                              .append(std::string(16, tag))
                              .put(code, static_cast<u8>(code + 1));
  bpf_prog_info info{};
  info.jited_func_lens = 16;
  info.prog_tags = 24;
  info.jited_prog_insns = 40;
  info.jited_prog_len = info.nr_jited_ksyms = info.nr_jited_func_lens = info.nr_prog_tags = 2;
  const u64 of_a_later_release = 0;
  section.put(u32{sizeof info + sizeof of_a_later_release}, static_cast<u32>(data.str().size()), u64{0x1ff});
  return section.put(info, of_a_later_release).append(data.bytes());
}

class KernelCode : public Workshop {
 protected:
  KernelCode() {
    compile("core.s", ".fill 0x9000, 1, 1\n.section .modules, \"ax\"\n.fill 0x9000, 1, 2\n.fill 0x1000, 1, 0xcc\n",
            "as -o core.o");
    shell(fmt::format(
        "mkdir -p host/proc; ld -s -e0 -Ttext={:#x} --section-start=.modules={:#x} core.o -o host/proc/kcore", kText,
        kModule));
    run_kernel(kText, 7);
    write_file(at("host/proc/modules"), fmt::format("ext4 4096 1 jbd2, Live {:#x} (E)\n", kModule));
  }

  void run_kernel(u64 text, u8 id) {
    write_file(at("host/proc/kallsyms"),
               fmt::format("{:x} T _text\n{:x} t bpf_prog_0101010101010101_old\t[bpf]\n", text, kGenerated));
    write_file(at("host/sys/kernel/notes"), ByteWriter().put(4, 4, 3, std::to_array("GNU"), u32{id}).str());
  }

  RecordingBuilder& record(bool kernel = true) {
    recording_.intel_pt({.kernel = kernel}).build_id({"[kernel.kallsyms]", {7, 0, 0, 0}, true}).at(1);
    return recording_.kernel_mmap(kText, 0x9000, "[kernel.kallsyms]_text", kText);
  }

  void build(const std::string& symfs = "") {
    timeline_.reset();
    data_ = recording_.open();
    binaries_ = std::make_unique<Binaries>(*data_, SearchPaths{.symfs = symfs, .host = at("host")});
    timeline_ = std::make_unique<Timeline>(*data_, *binaries_);
  }

  const Mapping* find(u64 address, Moment moment = kNever - 1) const {
    return timeline_->find(timeline_->scope(1, 1, moment).task.space, address);
  }

  int byte_at(u64 address, Moment moment = kNever - 1) const {
    const Mapping* mapping = find(address, moment);
    const Bytes bytes = mapping != nullptr ? mapping->bytes(mapping->offset_of(address)) : Bytes();
    return bytes.empty() ? kNothing : bytes[0];
  }

  RecordingBuilder recording_;
  std::unique_ptr<PerfData> data_;
  std::unique_ptr<Timeline> timeline_;
};

TEST_F(KernelCode, TheRunningKernelServesIfItIsTheRecordedOne) {
  record();
  build();
  EXPECT_EQ(byte_at(kText + 0x8fff), 1);
  EXPECT_GE(find(kText)->bytes(kText + 0x3fff).size(), 64 + 15);  // enough for a block, at the end of a piece
  run_kernel(kText, 8);
  build();
  EXPECT_EQ(byte_at(kText), kNothing) << "another build";
  run_kernel(kText + 0x200000, 7);
  build();
  EXPECT_EQ(byte_at(kText), kNothing) << "another boot";
}

TEST_F(KernelCode, TheRunningKernelIsNotReadForATraceOfUserSpace) {
  record(false);
  build();
  EXPECT_EQ(byte_at(kText), kNothing);
}

TEST_F(KernelCode, KcoreGivesCodeThatNoRecordAnnouncesButNoFiller) {
  record();
  build();
  EXPECT_EQ(byte_at(kGenerated), 2);
  EXPECT_EQ(binary_of(*find(kGenerated)).name(), "[kernel.kallsyms]");
  EXPECT_EQ(find(kFree + 0x1000), nullptr);
  EXPECT_THAT(messages(), IsEmpty());
  EXPECT_EQ(byte_at(kFree), kNothing);
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("not loaded when kcore was read")));
}

TEST_F(KernelCode, CodeWithoutANameDoesNotGetThatOfItsNeighbour) {
  record().ksymbol(kGenerated, 64, "bpf_prog_0101010101010101_old");
  build();
  EXPECT_EQ(binary_of(*find(kText)).symbol(kText + 0x8fff).name, "_text");
  for (const u64 address : {kModule, kGenerated + 64}) {
    EXPECT_FALSE(binary_of(*find(address)).symbol(address)) << address;
    EXPECT_FALSE(binary_of(*find(address)).function(address)) << address;
  }
}

TEST_F(KernelCode, AModuleThatHasMovedDoesNotComeFromKcore) {
  record().kernel_mmap(kModule, 0x1000, "/lib/modules/ext4.ko").kernel_mmap(kModule + 0x1000, 0x1000, "[jbd2]");
  build();
  EXPECT_EQ(byte_at(kModule), 2);
  EXPECT_EQ(byte_at(kModule + 0x1000), kNothing);
}

TEST_F(KernelCode, PokesAreUndoneInALaterKcore) {
  record().text_poke(kText + 5, bytes_of("a"), bytes_of("b")).text_poke(kText + 5, bytes_of("b"), bytes_of("\1"));
  build();
  EXPECT_EQ(byte_at(kText + 5, 1), 'a');
  EXPECT_EQ(byte_at(kText + 5, 2), 'b');
  EXPECT_EQ(byte_at(kText + 5, 3), 1);
}

TEST_F(KernelCode, ABundleGetsWhatWasReadOfTheRunningKernel) {
  record();
  build();
  for (const u64 address : {kText, kText + 0x4000, kGenerated}) byte_at(address);
  bundle("bundle");
  shell("rm -r host");
  build(at("bundle"));
  EXPECT_EQ(find(kText)->bytes(kText).size(), 0x8080);
  EXPECT_EQ(byte_at(kText + 0x7000), 1);
  EXPECT_EQ(byte_at(kGenerated), 2);
  EXPECT_EQ(byte_at(kModule + 0x100), kNothing);
}

TEST_F(KernelCode, BpfCodeComesFromTheHeaderBeforeKcore) {
  ByteWriter section;
  add_program(add_program(section.put(u32{2}), kGenerated, 2, 20), kGenerated, 3, 30);
  record().feature(kBpfProgInfo, section).ksymbol(kGenerated, 1, "bpf_prog_0101010101010101");
  recording_.ksymbol(kGenerated, 1, "bpf_prog_0202020202020202_a")
      .ksymbol(kGenerated, 1, "bpf_prog_0303030303030303_b");
  recording_.ksymbol(kGenerated + 64, 1, "bpf_prog_0303030303030303_F")
      .ksymbol(kGenerated, 1, "bpf_prog_0404040404040404");
  build();
  EXPECT_EQ(byte_at(kGenerated, 2), 2);
  EXPECT_EQ(byte_at(kGenerated, 3), 20);
  EXPECT_EQ(byte_at(kGenerated, 4), 30);
  EXPECT_EQ(byte_at(kGenerated + 64), 31);
  EXPECT_EQ(byte_at(kGenerated), kNothing) << "kcore has another program there";
}

TEST(ParseBpfFunctions, StaysInsideDamagedInput) {
  ByteWriter section;
  add_program(section.put(u32{1}), kGenerated, 2, 20);
  ASSERT_EQ(parse_bpf_functions(section.bytes()).size(), 2);
  for (size_t at = 0; at < section.str().size(); ++at) {
    EXPECT_THAT(parse_bpf_functions(section.bytes().first(at)), IsEmpty());
    std::vector<u8> damaged = section.vector();
    damaged[at] = 0xff;
    for (const BpfFunction& function : parse_bpf_functions(damaged)) {
      ASSERT_LE(function.code.data() + function.code.size(), damaged.data() + damaged.size());
    }
  }
}

}  // namespace
}  // namespace ptdecode::test
