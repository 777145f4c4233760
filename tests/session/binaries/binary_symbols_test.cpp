#include <fmt/format.h>

#include <random>
#include <thread>

#include "session/binaries/demangle.h"
#include "tests/session/binaries/workshop.h"

namespace ptdecode::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::FieldsAre;

constexpr char kProgram[] = R"(#include <stdio.h>
static inline __attribute__((always_inline)) void inner(volatile int* p) {
  *p = 7;
}
static inline __attribute__((always_inline)) void middle(volatile int* p) {
  inner(p);
}
__attribute__((noinline)) void outer(volatile int* p) {
  middle(p);
}
int main(int count, char** words) {
  outer(&count);
  puts(words[0]);
  return getchar() + 1;
}
)";

class Symbols : public Workshop {
 protected:
  /// Has perf name a sample at every `step`th byte of code, except in PLT stubs, which it often misnames.
  void expect_perfs_symbols(const std::string& name, u64 step = 1) {
    constexpr u64 kBase = 0x10000000;
    const auto binary = open_binary(at(name));
    RecordingBuilder recording;
    recording.event("cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK).at(1).comm("demo");
    recording.mmap(kBase, kBase, "/" + name);
    open({.symfs = at("")});
    const Binary& mapped = map("/" + name);
    std::vector<std::string> ours;
    for (const CodeSegment& segment : binary->code_segments()) {
      for (u64 offset = segment.offset; offset < segment.offset + segment.size; offset += step) {
        const Symbol symbol = mapped.symbol(offset);
        if (symbol.name.ends_with("@plt")) continue;
        recording.sample({.ip = kBase + offset});
        ours.push_back(fmt::format("{:16x} {} (/{})", kBase + offset,
                                   symbol ? fmt::format("{}+{:#x}", symbol.name, offset - symbol.start) : "[unknown]",
                                   name));
      }
    }
    write_file(at("perf.data"), recording.file());
    const std::vector<std::string> perfs = split_lines(shell("perf script --symfs . -F ip,sym,symoff,dso"));
    ASSERT_GT(ours.size(), 100);
    ASSERT_EQ(perfs.size(), ours.size());
    for (size_t i = 0; i < ours.size(); ++i) {
      ASSERT_EQ(ours[i].substr(ours[i].find_first_not_of(' ')), perfs[i].substr(perfs[i].find_first_not_of(' ')));
    }
  }
};

/// By the command that compiles.
class EachTarget : public Symbols, public testing::WithParamInterface<const char*> {
 protected:
  EachTarget() {
    compile("demo.c", kProgram, std::string(GetParam()) + " -O1 -g -funwind-tables -o demo");
    const std::string compiler = GetParam();
    tools_ = compiler.substr(0, compiler.find("gcc"));
    shell(tools_ + "strip demo -o stripped");
  }

  u64 address(const std::string& symbol) const { return address_in("demo", symbol) & ~u64{tools_.starts_with("arm")}; }

  std::string tools_;
};

INSTANTIATE_TEST_SUITE_P(Compilers, EachTarget,
                         testing::Values("gcc", "gcc -no-pie", "gcc -fcf-protection -Wl,-z,ibtplt", "gcc -gdwarf-4 -gz",
                                         "aarch64-linux-gnu-gcc", "arm-linux-gnueabihf-gcc -mthumb"));

TEST_P(EachTarget, SymbolsArePerfs) {
  expect_perfs_symbols("demo");
  expect_perfs_symbols("stripped");
}

TEST_P(EachTarget, StrippedCodeIsSplitByUnwindTables) {
  const auto whole = open_binary(at("demo"));
  const auto stripped = open_binary(at("stripped"));
  const u64 offset = whole->offset_of(address("main")).value_or(0);
  const Function named = whole->function(offset + 2);
  EXPECT_THAT(named, FieldsAre(offset, whole->symbol(offset).end, "main", false));
  EXPECT_THAT(stripped->function(offset + 2),
              FieldsAre(offset, testing::Ge(named.end), fmt::format("stripped+{:#x}", address("main")), false));
  EXPECT_EQ(stripped->link_address(offset), address("main"));
  EXPECT_EQ(stripped->offset_of(0x7000'0000), std::nullopt);
}

TEST_P(EachTarget, StubsAreThoseThatObjdumpNames) {
  const auto binary = open_binary(at("stripped"));
  const auto labels =
      split_lines(shell(tools_ + "objdump -d stripped | sed -n 's/^\\(.*\\) <\\(.*@plt\\)>:/\\1 \\2/p'"));
  ASSERT_GE(labels.size(), 2);
  for (const std::string& label : labels) {
    const u64 offset = binary->offset_of(std::stoull(label, nullptr, 16)).value_or(0);
    EXPECT_THAT(binary->function(offset + 4), FieldsAre(offset, testing::_, label.substr(label.find(' ') + 1), true));
    EXPECT_THAT(binary->symbol(offset + 4), FieldsAre(offset, testing::_, label.substr(label.find(' ') + 1)));
  }
}

TEST_P(EachTarget, LinesHaveInlinedFrames) {
  shell(tools_ + "objcopy -R .debug_aranges demo");
  const auto binary = open_binary(at("demo"));
  const u64 offset = binary->offset_of(address("outer")).value_or(0);
  const std::string file = std::filesystem::canonical(at("demo.c"));
  const std::vector<LineRow> rows = binary->line_table();
  const auto store = std::find_if(rows.begin(), rows.end(), [](auto& r) { return r.line == 3 && r.end > r.start; });
  ASSERT_NE(store, rows.end());
  EXPECT_THAT(binary->lines(store->start),
              ElementsAre(FieldsAre(file, 3, "inner"), FieldsAre(file, 6, "middle"), FieldsAre(file, 9, "outer")));
  EXPECT_THAT(rows, Contains(FieldsAre(offset, testing::_, file, 8, true)));
  EXPECT_THAT(open_binary(at("stripped"))->lines(offset), testing::IsEmpty());
}

TEST_F(Symbols, OverlapsAndAliasesAreResolvedAsPerfDoes) {
  std::mt19937 random(1);
  std::string source = ".text\nbase: .fill 4100, 1, 0x90\ncall puts@plt\n";
  for (int i = 0; i < 900; ++i) {
    const std::string name = std::string(random() % 3, '_') + "s" + std::to_string(i);
    const unsigned place = random() % 1000 * 4;
    source += fmt::format(".set {}, base + {}\n", name, place);
    source += fmt::format(".{} {}\n", std::array{"local", "globl", "weak"}[random() % 3], name);
    // Labels are kept apart from functions: where they meet, we differ from perf on purpose.
    if (place > 1000) source += fmt::format(".type {0}, @function\n.size {0}, {1}\n", name, 1 + random() % 5 * 9);
    if (random() % 8 == 0) source += ".hidden " + name + "\n";
  }
  compile("tangle.s", source, "gcc -shared -Wa,--noexecstack -o tangle");
  expect_perfs_symbols("tangle");
}

TEST_F(Symbols, ASizedFunctionComesBeforeALabel) {
  std::string source = ".globl _start, region\n.type work, @function\nwork:\nregion:\n";
  for (int i = 0; i < 20; ++i) source += fmt::format("inside{}: nop\n", i);
  compile("labels.s", source + ".size work, 20\n_start: ret\n", "gcc -nostdlib -static -o labels");
  const auto binary = open_binary(at("labels"));
  const u64 start = binary->offset_of(address_in("labels", "work")).value_or(0);
  for (u64 offset = start; offset < start + 20; ++offset) {
    EXPECT_THAT(binary->symbol(offset), FieldsAre(start, start + 20, "work"));
    EXPECT_EQ(binary->function(offset).name, "work");
  }
  EXPECT_EQ(binary->symbol(start + 20).name, "_start");
}

TEST_F(Symbols, JavaSignaturesAreSpelledAsPerfDoes) {
  std::string source;
  for (const char* name : {"Ljava/lang/StringLatin1;equals([B[B)Z", "Ljava/lang/Object;<init>()V",
                           "Lone/Two$Three;of(Ljava/util/List;Lone/Two;[[CDFIJSZ)Lone/Two;"}) {
    source += fmt::format(".type \"{0}\", @function\n\"{0}\": .fill 40, 1, 0x90\n.size \"{0}\", 40\n", name);
  }
  compile("java.s", source, "gcc -shared -nostdlib -o java");
  expect_perfs_symbols("java");
  EXPECT_EQ(demangle("Ljava/lang/StringLatin1;equals([B[B)Z"), "java.lang.StringLatin1.equals(byte[], byte[])");
  EXPECT_EQ(demangle("La;b([Lc;I)V"), "a.b(c[], int)") << "perf 6.1 moves the brackets to the int";
  for (const char* other : {"Lock;", "La;b(", "La;b([)V", "La;b(Lc)V", "La;::b"}) EXPECT_EQ(demangle(other), other);
}

TEST_F(Symbols, MiniDebugInfoAddsToTheDynamicSymbols) {
  compile("demo.c", kProgram, "gcc -O1 -Wl,--export-dynamic-symbol=main -o demo");
  shell(
      "objcopy --only-keep-debug demo mini; objcopy -S -K outer mini; xz mini; strip demo -o stripped;"
      "objcopy --add-section .gnu_debugdata=mini.xz stripped");
  const auto binary = open_binary(at("stripped"));
  for (const char* name : {"outer", "main"}) EXPECT_EQ(binary->symbol(address_in("demo", name)).name, name);
}

TEST_F(Symbols, SystemLibrariesHavePerfsSymbols) {
  for (const std::string name : {"libc.so.6", "libstdc++.so.6"}) {
    shell("cp $(gcc -print-file-name=" + name + ") .");
    expect_perfs_symbols(name, 37);
  }
}

TEST_F(Symbols, StubsOfEveryLinkerAreNamed) {
  compile("calls.s", ".globl main\nmain: call puts@plt\ncall abort@plt\ncall exit@plt\nmov exit@gotpcrel(%rip), %rax\n",
          "gcc -c -Wa,--noexecstack");
  for (const std::string linker : {"bfd -Wl,-z,now", "bfd -Wl,-z,ibtplt", "gold", "lld", "lld -Wl,-z,force-ibt", "mold",
                                   "lld -Wl,-z,retpolineplt", "lld -Wl,-z,retpolineplt,-z,now"}) {
    shell("gcc calls.o -o calls -fuse-ld=" + linker);
    const auto binary = open_binary(at("calls"));
    u64 next = binary->offset_of(address_in("calls", "main")).value_or(0);
    for (const char* name : {"puts@plt", "abort@plt", "exit@plt"}) {
      next += 5;
      const u64 stub = next + load<i32>(binary->bytes(next - 4).data());
      EXPECT_THAT(binary->symbol(stub), FieldsAre(stub, testing::_, name)) << linker;
      EXPECT_THAT(binary->all_symbols(), Contains(FieldsAre(stub, testing::_, name))) << linker;
    }
  }
}

TEST_F(Symbols, StubsOf32BitX86AreNamed) {
  compile("import.s", ".globl f, g\n.type f, @function\n.type g, @function\nf: ret\ng: ret\n", "as --32 -o import.o");
  compile("call.s", ".globl _start\n_start: call f@plt\ncall g@plt\n", "as --32 -o call.o");
  shell("ld -m elf_i386 -shared import.o -o import.so");
  for (const std::string flags : {"ld -shared", "ld", "ld -shared -z ibtplt", "ld.lld -z retpolineplt",
                                  "ld.lld -shared -z retpolineplt", "mold", "mold -shared"}) {
    shell(flags + " -m elf_i386 call.o import.so -o call");
    const auto binary = open_binary(at("call"));
    EXPECT_EQ(binary->isa(), Isa::X32);
    const u64 start = binary->offset_of(address_in("call", "_start")).value_or(0);
    const auto callee = [&](u64 call) { return binary->function(call + 5 + load<i32>(&binary->bytes(call)[1])).name; };
    EXPECT_EQ(callee(start), "f@plt") << flags;
    EXPECT_EQ(callee(start + 5), "g@plt") << flags;
  }
}

TEST_F(Symbols, StubsOfIndirectFunctionsAreNamed) {
  compile("choice.c",
          "static void quick(void) {}\nstatic void* choose(void) { return quick; }\n"
          "static void work(void) __attribute__((ifunc(\"choose\")));\nint main(void) { work(); }\n",
          "gcc -o choice");
  shell("aarch64-linux-gnu-gcc -shared -nostdlib choice.c -o choice.so");
  const auto symbol_of_stub = [&](const std::string& name) {
    const auto binary = open_binary(at(name));
    const std::vector<Function> functions = binary->functions();
    const auto stub = std::ranges::find(functions, "work@plt", &Function::name);
    return stub != functions.end() ? std::string(binary->symbol(stub->start).name) : "no such function";
  };
  EXPECT_EQ(symbol_of_stub("choice"), "work@plt") << "perf misses .plt.got";
  EXPECT_EQ(symbol_of_stub("choice.so"), "@plt") << "perf's text, since nothing in it is wrong";
}

TEST_F(Symbols, ThreadsShareOneCopyOfEachName) {
  compile("names.cpp", "namespace space { int twice(int x) { return 2 * x; } }\nint main() {}\n", "g++ -g -o names");
  const auto binary = open_binary(at("names"));
  const u64 offset = address_in("names", "_ZN5space5twiceEi");
  std::vector<std::thread> threads;
  std::array<const char*, 4> copies{};
  threads.reserve(copies.size());
  for (const char*& copy : copies) {
    threads.emplace_back([&] {
      copy = binary->symbol(offset).name.data();
      EXPECT_EQ(binary->function(offset).name, "space::twice");
      EXPECT_EQ(binary->lines(offset).at(0).function, "space::twice");
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(copies, testing::Each(copies[0]));
}

TEST(Demangle, DropsParametersAndHashes) {
  EXPECT_EQ(demangle("_ZNSt6vectorIiSaIiEE9push_backERKi"), "std::vector<int, std::allocator<int> >::push_back");
  EXPECT_EQ(demangle("_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE"), "core::ptr::drop_in_place<u8>");
  EXPECT_EQ(demangle("_RNvNtCs1234_7mycrate3foo3bar"), "mycrate::foo::bar");
  EXPECT_EQ(demangle("camlStdlib__list__$3e$3e_12"), "Stdlib.list.>>_12");
  EXPECT_EQ(demangle("_Z"), "_Z");
  EXPECT_EQ(demangle("main"), "main");
}

}  // namespace
}  // namespace ptdecode::test
