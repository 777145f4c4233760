#include <fmt/format.h>
#include <sys/utsname.h>

#include "tests/session/binaries/workshop.h"

namespace ptdecode::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr u64 kHigh = 0x7ffc00000000;
constexpr u64 kLow = 0xf7f00000;

class Vdso : public Workshop {
 protected:
  Vdso() {
    features_.arch = "x86_64";
    features_.os_release = "0.1";
  }

  /// Its one function is `function`, and its build id is 0x11 and then `id`.
  void make(const std::string& path, const std::string& function, int id, const std::string& salt = "", int bits = 64) {
    compile("vdso.s",
            fmt::format(".globl {0}\n.type {0}, @function\n{0}: ret\n.size {0}, 1\n.section .note, \"a\", @note\n"
                        ".long 6, {2}, 0x100\n.asciz \"Linux\"\n.balign 4\n.asciz \"{1}\"\n.balign 4\n"
                        ".long 4, 2, 3\n.asciz \"GNU\"\n.byte 0x11, {3}, 0, 0\n",
                        function, salt, salt.size() + 1, id),
            fmt::format("gcc -m{} -shared -nostdlib -Wl,--build-id=none -o made", bits));
    write_file(at(path), read_file(at("made")));
  }

  const Binary& map_at(u64 start) {
    const Mapping mapping = binaries_->user_mapping(7, "[vdso]", {}, {start, start + 0x2000, start});
    EXPECT_EQ(mapping.offset, 0);
    return binary_of(mapping);
  }

  std::string function_at(u64 start) {
    const std::vector<Function> functions = map_at(start).functions();
    return functions.empty() ? "nothing" : std::string(functions[0].name);
  }

  void record_running_release() {
    utsname host{};
    uname(&host);
    features_.os_release = host.release;
  }
};

TEST_F(Vdso, ComesFromTheCacheByItsId) {
  features_.build_ids = {{"[vdso]", {0x11, 1}}, {"[vdso32]", {0x11, 2}}};
  make("home/.debug/.build-id/11/01/vdso", "wide", 1);
  make("home/.debug/.build-id/11/02/vdso", "narrow", 2, "", 32);
  open();
  EXPECT_EQ(map_at(kHigh).name(), "[vdso]");
  EXPECT_EQ(function_at(kHigh), "wide");
  EXPECT_EQ(map_at(kLow).name(), "[vdso32]");
  EXPECT_EQ(function_at(kLow), "narrow");
}

TEST_F(Vdso, WithoutAnIdTheCachedOneMustNameTheRelease) {
  make("home/.debug/[vdso]/1101/vdso", "other", 1, "0.2");
  open();
  EXPECT_EQ(function_at(kHigh), "nothing");
  make("home/.debug/[vdso]/1102/vdso", "right", 2, "0.1");
  open();
  EXPECT_EQ(function_at(kHigh), "right");
}

TEST_F(Vdso, WithoutAnIdTheOnlyOneOfASuppliedCacheServes) {
  make("symfs/.debug/[vdso]/1101/vdso", "only", 1);
  open({.symfs = at("symfs")});
  EXPECT_EQ(function_at(kHigh), "only");
  make("symfs/.debug/[vdso]/1102/vdso", "second", 2);
  open({.symfs = at("symfs")});
  EXPECT_EQ(function_at(kHigh), "nothing");
}

TEST_F(Vdso, A32BitProcessNeverGetsThe64BitOne) {
  make("extra/[vdso]", "wide", 1);
  open({.directories = {at("extra")}});
  EXPECT_EQ(function_at(kHigh), "wide");
  EXPECT_EQ(function_at(kLow), "nothing");
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("a copy named [vdso32] in --binaries DIR")));
  make("extra/[vdso32]", "narrow", 2, "", 32);
  open({.directories = {at("extra")}});
  EXPECT_EQ(function_at(kLow), "narrow");
}

TEST_F(Vdso, A32BitRecorderCallsItsOwnByThePlainName) {
  features_.build_ids = {{"[vdso]", {0x11, 2}}};
  make("home/.debug/.build-id/11/02/vdso", "narrow", 2, "", 32);
  open();
  EXPECT_EQ(map_at(kLow).name(), "[vdso]");
  EXPECT_EQ(function_at(kLow), "narrow");
}

TEST_F(Vdso, ThisMachinesServesOnlyForTheSameKernel) {
  open();
  EXPECT_THAT(map_at(kHigh).bytes(0), IsEmpty());

  record_running_release();
  features_.build_ids = {{"[kernel.kallsyms]", {9, 9}, true}};
  open();
  EXPECT_THAT(map_at(kHigh).bytes(0), IsEmpty());
  features_.build_ids = {{"[vdso]", {9, 9}}};
  open();
  EXPECT_THAT(map_at(kHigh).bytes(0), IsEmpty());
}

TEST_F(Vdso, ThisMachinesGoIntoABundle) {
  // Not every kernel runs 32-bit programs.
  const bool has_32_bits = !shell("/usr/lib/perf-core/perf-read-vdso32 2>/dev/null | head -c 4").empty();
  const auto expect_both = [&] {
    EXPECT_THAT(map_at(kHigh).functions(), Contains(Field(&Function::name, HasSubstr("clock_gettime"))));
    EXPECT_EQ(map_at(kHigh).isa(), Isa::X64);
    EXPECT_EQ(map_at(kLow).isa(), has_32_bits ? std::optional(Isa::X32) : std::nullopt);
  };
  record_running_release();
  open({.symfs = at("empty")});
  expect_both();
  bundle("bundle");
  features_.os_release = "0.1";
  open({.symfs = at("bundle")});
  expect_both();
}

}  // namespace
}  // namespace ptdecode::test
