// Lines and inlined functions from DWARF that is split, shared or compressed, and from Go's own table.
#include <fmt/format.h>

#include "tests/session/binaries/workshop.h"

#include "session/phrases.h"

namespace ptdecode::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The branches give the inlined functions several ranges each, and a second unit has bases other than 0.
constexpr char kUnit[] = R"(static inline __attribute__((always_inline)) int inner_NAME(volatile int* p) {
  if (__builtin_expect(*p == 3, 0)) return p[1] * p[2];
  return *p = 7;
}
static inline __attribute__((always_inline)) int middle_NAME(volatile int* p) {
  return p[4] ? inner_NAME(p) + p[5] : 0;
}
int NAME(volatile int* p) {
  while (p[6]) p[7] = middle_NAME(p);
  return 1;
}
)";

class DebugFormats : public Workshop {
 protected:
  /// Builds symfs/bin/demo from two units.
  void build(const std::string& compiler) const {
    write_file(at("unit.h"), kUnit);
    shell("mkdir -p symfs/bin; for name in first last; do sed s/NAME/$name/g unit.h >$name.c; " + compiler +
          " -O2 -g -c $name.c; done; gcc -shared first.o last.o -o symfs/bin/demo");
  }

  /// The frames of each byte of both functions.
  std::vector<std::string> frames_in(const std::string& symfs) {
    open({.symfs = at(symfs)});
    const Binary& binary = map("/bin/demo");
    std::vector<std::string> all;
    for (const Function& function : binary.functions()) {
      if (function.name != "first" && function.name != "last") continue;
      for (u64 offset = function.start; offset < function.end; ++offset) {
        std::string& text = all.emplace_back();
        for (const SourceLine& line : binary.lines(offset)) {
          text += fmt::format("{} {}:{};", line.function, file_name_of(line.file), line.line);
        }
      }
    }
    return all;
  }

  std::vector<std::string> plain_frames(const std::string& compiler) {
    build(compiler);
    std::vector<std::string> frames = frames_in("symfs");
    EXPECT_THAT(frames, Contains("inner_last last.c:3;middle_last last.c:6;last last.c:9;"));
    return frames;
  }
};

struct Splitter {
  const char* compiler;
  const char* packager;  ///< null where Debian 12 has none that works
};

class SplitUnits : public DebugFormats, public testing::WithParamInterface<Splitter> {};

INSTANTIATE_TEST_SUITE_P(Tools, SplitUnits,
                         testing::Values(Splitter{"gcc -gdwarf-4", "dwp"}, Splitter{"gcc -gdwarf-5", nullptr},
                                         Splitter{"clang-14 -gdwarf-4", "timeout 60 llvm-dwp-19"},
                                         Splitter{"clang-14 -gdwarf-5", "timeout 60 llvm-dwp-19"}));

TEST_P(SplitUnits, GiveTheFramesOfWholeOnesAndGoIntoBundles) {
  const std::vector<std::string> expected = plain_frames(GetParam().compiler);
  build(std::string(GetParam().compiler) + " -gsplit-dwarf");
  EXPECT_EQ(frames_in("symfs"), expected);
  bundle("with-dwo");
  if (GetParam().packager != nullptr) {
    shell(std::string(GetParam().packager) + " first.dwo last.dwo -o symfs/bin/demo.dwp; rm *.dwo");
    EXPECT_EQ(frames_in("symfs"), expected);
    bundle("with-dwp");
    shell("rm symfs/bin/demo.dwp");
    EXPECT_EQ(frames_in("with-dwp"), expected);
  }
  shell("rm -f *.dwo");
  EXPECT_EQ(frames_in("with-dwo"), expected);
  EXPECT_THAT(messages(), IsEmpty());

  EXPECT_THAT(frames_in("symfs"), Contains("last last.c:3;"));
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("first.dwo was not found")));
}

TEST_F(DebugFormats, WhatDwzMovedIsFoundAndGoesIntoBundles) {
  const std::vector<std::string> expected = plain_frames("gcc");
  shell("cd symfs/bin; cp demo twin; dwz -m ../common -r demo twin");
  EXPECT_EQ(frames_in("symfs"), expected);
  bundle("bundled");
  shell("rm symfs/common");
  EXPECT_EQ(frames_in("bundled"), expected);
  frames_in("symfs");
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("common was not found")));
}

TEST_F(DebugFormats, CompressedSectionsOfAnyKindAndSizeAreRead) {
  const std::vector<std::string> expected = plain_frames("gcc");
  for (const std::string method : {"zlib", "zlib-gnu", "zstd"}) {
    shell(fmt::format("mkdir -p {0}/bin; objcopy --compress-debug-sections={0} symfs/bin/demo {0}/bin/demo", method));
    EXPECT_EQ(frames_in(method), expected) << method;
  }
  shell(
      "cd symfs/bin; objcopy --dump-section .debug_line=lines demo; truncate -s 17M lines;"
      "objcopy --update-section .debug_line=lines demo; objcopy --compress-debug-sections=zstd demo");
  EXPECT_EQ(frames_in("symfs"), expected);
}

TEST_F(DebugFormats, WhatCannotBeLoadedIsNamed) {
  build("gcc");
  shell(
      "cd symfs/bin; objcopy --only-keep-debug demo ../demo.debug; objcopy --compress-debug-sections demo;"
      "at=$(objdump -h demo | awk '$2 == \".debug_info\" { print $6 }');"
      "printf damage | dd of=demo bs=1 seek=$((0x$at + 60)) conv=notrunc");
  EXPECT_THAT(frames_in("symfs"), testing::Each(""));
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("cannot be loaded (.debug_info is damaged)")));

  shell(
      "cd symfs; strip -g bin/demo; mkdir -p usr/lib/debug/bin; head -c 999 demo.debug >usr/lib/debug/bin/demo.debug");
  frames_in("symfs");
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("demo.debug is truncated or damaged")));
}

TEST_F(DebugFormats, StrippedGoHasTheNamesAndLinesOfItsDwarf) {
  write_file(at("main.go"),
             "package main\n\n//go:noinline\nfunc leaf(n int) int {\n\tprintln(n)\n\treturn n + 1\n}\n\n"
             "func main() { leaf(1) }\n");
  // The go command itself would compile the runtime again.
  shell("go tool compile -p main main.go; go tool link -o whole main.o; strip whole -o stripped");
  const auto whole = open_binary(at("whole"));
  const auto stripped = open_binary(at("stripped"));
  const Symbol leaf = whole->symbol(whole->offset_of(address_in("whole", "main.leaf")).value_or(0));
  ASSERT_EQ(leaf.name, "main.leaf");
  for (u64 offset = leaf.start; offset < leaf.end; ++offset) {
    EXPECT_THAT(stripped->function(offset), testing::FieldsAre(leaf.start, testing::Ge(leaf.end), "main.leaf", false));
    EXPECT_THAT(stripped->lines(offset),
                ElementsAre(testing::FieldsAre(testing::EndsWith("main.go"), whole->line(offset).line, "main.leaf")));
  }
  EXPECT_THAT(stripped->line_table(),
              Contains(testing::FieldsAre(leaf.start, testing::_, testing::EndsWith("main.go"), 4, true)));
}

}  // namespace
}  // namespace ptdecode::test
