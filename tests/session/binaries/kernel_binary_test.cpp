#include <fmt/format.h>

#include "tests/session/binaries/workshop.h"

namespace ptdecode::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr u64 kLinked = 0xffffffff81000000;
constexpr u64 kText = kLinked + 0x2400000;
constexpr u64 kModule = 0xffffffffc0001000;
constexpr char kModulePath[] = "/lib/modules/6.1/snd-demo.ko";

constexpr char kKernelSource[] = R"(.globl _text, schedule, __switch_to
_text: .fill 16, 1, 0x90
.type schedule, @function
schedule: push %rbp
  .fill 8190, 1, 0x90
  ret
.size schedule, . - schedule
.type __switch_to, @function
__switch_to: ret
.size __switch_to, 1
.section .init.text, "ax"
.type start_kernel, @function
start_kernel: ret
.size start_kernel, 1
)";

constexpr u64 kSwitchTo = kText + 16 + 8192;

std::string kallsyms_at(u64 text) {
  return fmt::format("{:x} T _text\n{:x} t alias\n{:x} T schedule\n{:x} T __switch_to\n{:x} t play\t[snd_demo]\n", text,
                     text + 16, text + 16, text + 16 + 8192, kModule + 8);
}

class Kernel : public Workshop {
 protected:
  Kernel() {
    compile("kernel.s", kKernelSource, "as -g -o kernel.o");
    shell(
        fmt::format("mkdir symfs; ld -e _text -Ttext={:#x} --build-id=0x01020304 kernel.o -o symfs/vmlinux", kLinked));
    features_.build_ids = {{"[kernel.kallsyms]", {1, 2, 3, 4}, true}};
  }

  const Binary& boot(SearchPaths paths) {
    text_ = open(std::move(paths)).kernel_mapping("[kernel.kallsyms]_text", {}, {kText, kText + 0x4000, kText});
    return binary_of(text_);
  }

  Mapping load_module(const std::string& path) {
    return binaries_->kernel_mapping(path, {}, {kModule, kModule + 0x1000});
  }

  Mapping text_;
};

TEST_F(Kernel, VmlinuxIsRelocated) {
  for (const SearchPaths& paths : {SearchPaths{.symfs = at("symfs")}, SearchPaths{.vmlinux = at("symfs/vmlinux")}}) {
    const Binary& kernel = boot(paths);
    const u64 offset = text_.offset_of(kText + 16);
    EXPECT_EQ(kernel.name(), "[kernel.kallsyms]");
    EXPECT_TRUE(kernel.is_kernel());
    EXPECT_THAT(first(2, kernel.bytes(offset)), ElementsAre(0x55, 0x90));
    EXPECT_THAT(kernel.symbol(offset + 3), FieldsAre(offset, offset + 8192, "schedule"));
    EXPECT_EQ(kernel.function(offset).name, "schedule");
    EXPECT_EQ(kernel.function(text_.offset_of(kSwitchTo + 1)).name, "start_kernel");
    EXPECT_EQ(kernel.link_address(offset), kLinked + 16);
    EXPECT_THAT(kernel.lines(offset), ElementsAre(FieldsAre(HasSubstr("/kernel.s"), 4, "schedule")));
    EXPECT_EQ(binaries_->kernel_symbol("__switch_to"), kSwitchTo);
    EXPECT_EQ(binaries_->kernel_symbol("absent"), 0);
  }
}

TEST_F(Kernel, AnotherBuildIsRefused) {
  features_.build_ids[0].id = {4, 3, 2, 1};
  const Binary& kernel = boot({.symfs = at("symfs")});
  EXPECT_EQ(binaries_->kernel_symbol("__switch_to"), 0);
  EXPECT_THAT(messages(), IsEmpty());
  EXPECT_THAT(kernel.bytes(text_.offset), IsEmpty());
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("--vmlinux")));
}

TEST_F(Kernel, KallsymsOfAnotherBootIsRelocatedButNamesNoModules) {
  write_file(at("kallsyms"), kallsyms_at(kLinked));
  EXPECT_THAT(boot({.kallsyms = at("kallsyms")}).symbol(kText + 20), FieldsAre(kText + 16, kSwitchTo, "schedule"));
  EXPECT_EQ(binaries_->kernel_symbol("__switch_to"), kSwitchTo);
  EXPECT_FALSE(binary_of(load_module(kModulePath)).symbol(8));
}

TEST_F(Kernel, CachedKallsymsNamesModules) {
  write_file(at("home/.debug/[kernel.kallsyms]/01020304/kallsyms"), kallsyms_at(kText));
  boot({});
  const Mapping module = load_module(kModulePath);
  EXPECT_EQ(binary_of(module).name(), "[snd_demo]");
  EXPECT_EQ(binary_of(module).symbol(module.offset_of(kModule + 9)).name, "play");
  EXPECT_FALSE(binary_of(module).symbol(module.offset_of(kModule + 7)));
}

TEST_F(Kernel, KcoreCoversModulesAndGeneratedCode) {
  write_file(at("perf.data/kcore_dir/kallsyms"), kallsyms_at(kText));
  compile("core.s", ".fill 32, 1, 0x50\n.section .modules, \"ax\"\n.fill 0x2000, 1, 0xf4\n", "as -o core.o");
  shell(fmt::format("ld -s -e0 -Ttext={:#x} --section-start=.modules={:#x} core.o -o perf.data/kcore_dir/kcore", kText,
                    kModule));
  for (const SearchPaths& paths :
       {SearchPaths{.symfs = at("symfs"), .recording = at("perf.data")}, SearchPaths{.symfs = at("bundle")}}) {
    EXPECT_THAT(first(1, boot(paths).bytes(kText)), ElementsAre(0x50));
    const Mapping module = load_module(kModulePath);
    EXPECT_EQ(binary_of(module).name(), "[kernel.kallsyms]");
    EXPECT_EQ(binary_of(module).symbol(module.offset + 8).name, "play");
    EXPECT_THAT(first(1, module.code->bytes(module.offset)), ElementsAre(0xf4));
    const Mapping program = binaries_->ksymbol_mapping("bpf_prog", kModule + 0x1000, 16);
    EXPECT_THAT(first(1, program.code->bytes(program.offset)), ElementsAre(0xf4));
    if (!paths.recording.empty()) bundle("bundle");
  }
}

TEST_F(Kernel, ModulesAreUnpackedAndLinked) {
  compile("module.c", "void schedule(void);\nvoid play(void) { schedule(); }\n", "gcc -O2 -g -c -o module.o");
  for (const auto& [ending, pack] :
       std::map<std::string, std::string>{{"", "cat"}, {".gz", "gzip"}, {".xz", "xz"}, {".zst", "zstd -q"}}) {
    const std::string path = kModulePath + ending;
    shell(fmt::format("mkdir -p symfs/lib/modules/6.1; {} < module.o > symfs{}", pack, path));
    boot({.symfs = at("symfs")});
    const Mapping mapping = load_module(path);
    const Binary& module = binary_of(mapping);
    EXPECT_EQ(module.short_name(), "[snd_demo]");
    EXPECT_THAT(module.function(mapping.offset), FieldsAre(0, 5, "play", false));
    const Bytes jump = module.bytes(mapping.offset);
    ASSERT_EQ(jump.size(), 5) << path;
    EXPECT_EQ(kModule + 5 + load<i32>(&jump[1]), kText + 16);
    if (ending == ".zst") continue;  // not every libdw is built to read these
    EXPECT_THAT(module.lines(mapping.offset), ElementsAre(FieldsAre(HasSubstr("module.c"), 2, "play")));
  }
}

TEST_F(Kernel, ModuleSectionsFollowEachOtherAsTheKernelLoadsThem) {
  compile("module.s", R"(.macro function name
.type \name, @function
\name:
.endm
function play
  jmp rare
  call from_another_module
.data
  .fill 100
.section .init.text, "ax"
function begin
  .fill 50, 1, 0x90
.section .text.unlikely, "ax"
.balign 32
  nop
function rare
  jne play
  call schedule
)",
          "as -g -o symfs/snd-demo.ko");
  boot({.symfs = at("symfs"), .directories = {at("symfs")}});
  const Binary& module = binary_of(load_module(std::string(kModulePath) + ".xz"));
  constexpr u64 kRare = 33;
  EXPECT_EQ(module.symbol(kRare).name, "rare");
  EXPECT_EQ(module.function(kRare + 6).name, "rare");
  EXPECT_THAT(module.lines(kRare), ElementsAre(FieldsAre(HasSubstr("module.s"), 17, "rare")));
  EXPECT_EQ(module.offset_of(module.link_address(kRare)), kRare);
  const Bytes rare = module.bytes(kRare);
  ASSERT_EQ(rare.size(), 11);
  EXPECT_EQ(kRare + 6 + load<i32>(&rare[2]), 0);
  EXPECT_EQ(kModule + kRare + 11 + load<i32>(&rare[7]), kText + 16);

  // The call's target is unknown, so the code ends before it.
  const Bytes play = module.bytes(0);
  ASSERT_EQ(play.size(), 5);
  EXPECT_EQ(5 + load<i32>(&play[1]), kRare);
  EXPECT_THAT(messages(), IsEmpty());
  EXPECT_THAT(module.bytes(5), IsEmpty());
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("--kcore")));

  write_file(at("symfs/proc/kallsyms"),
             kallsyms_at(kText) + fmt::format("{:x} T from_another_module\t[other]\n", kModule + 0x5000));
  boot({.symfs = at("symfs"), .directories = {at("symfs")}});
  const Bytes call = load_module("[snd_demo]").bytes(5);
  ASSERT_GE(call.size(), 5);
  EXPECT_EQ(10 + load<i32>(&call[1]), 0x5000);
}

TEST_F(Kernel, ArmModulesAreLinked) {
  for (const auto& [assembler, call] :
       {std::pair("aarch64-linux-gnu-as", 0x94000004U), std::pair("arm-linux-gnueabihf-as", 0xeb000002U)}) {
    compile("module.s", "bl rare\n.section .text.unlikely, \"ax\"\n.balign 16\n.globl rare\nrare: nop\n",
            fmt::format("{} -o symfs/snd_demo.ko", assembler));
    open({.symfs = at("symfs")});
    EXPECT_EQ(ByteReader(load_module("[snd_demo]").bytes(0)).read<u32>(), call) << assembler;
  }
}

TEST_F(Kernel, AModuleInTheHeaderGoesByItsPath) {
  features_.build_ids.push_back({kModulePath, {9, 9}, true});
  boot({.symfs = at("symfs")});
  const Binary& module = binary_of(load_module(kModulePath));
  EXPECT_EQ(module.name(), kModulePath);
  EXPECT_EQ(module.short_name(), "[snd_demo]");
  EXPECT_EQ(module.build_id(), "0909");
}

TEST_F(Kernel, PokesMakeVersions) {
  const Binary& kernel = boot({.symfs = at("symfs")});
  const Mapping page{kText, kText + 0x1000, text_.offset, text_.code};
  const Mapping once = binaries_->patched(page, kText + 17, std::vector<u8>{1, 2});
  const Mapping twice = binaries_->patched(once, kText + 18, std::vector<u8>{3, 4});
  const u64 offset = page.offset + 16;
  EXPECT_THAT(first(5, twice.code->bytes(offset)), ElementsAre(0x55, 1, 3, 4, 0x90));
  EXPECT_THAT(first(5, once.code->bytes(offset)), ElementsAre(0x55, 1, 2, 0x90, 0x90));
  EXPECT_THAT(first(3, kernel.bytes(offset)), ElementsAre(0x55, 0x90, 0x90));
  EXPECT_GE(twice.code->bytes(page.offset + 0xfff).size(), 15);
  EXPECT_EQ(binary_of(twice).symbol(offset).name, "schedule");
  EXPECT_EQ(&binary_of(twice).original(), &kernel);
}

TEST_F(Kernel, PokesGiveAKsymbolItsCode) {
  boot({.symfs = at("symfs")});
  const Mapping empty = binaries_->ksymbol_mapping("ftrace_trampoline", kModule, 64);
  const Mapping poked = binaries_->patched(empty, kModule + 2, std::vector<u8>{0x90, 0xc3});
  EXPECT_THAT(first(9, poked.code->bytes(poked.offset + 2)), ElementsAre(0x90, 0xc3));
  EXPECT_EQ(binary_of(poked).symbol(poked.offset + 63).name, "ftrace_trampoline");
  EXPECT_THAT(messages(), IsEmpty());
  EXPECT_THAT(poked.code->bytes(poked.offset), IsEmpty());
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("--kcore")));
}

}  // namespace
}  // namespace ptdecode::test
