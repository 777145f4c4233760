#include "session/binaries/jitdump.h"
#include "tests/session/binaries/workshop.h"

namespace ptdecode::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using namespace std::string_literals;

constexpr char kDump[] = "/work/jit-7.dump";

template <class T>
std::string words(std::initializer_list<T> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
}

std::string record(u32 type, u64 time, const std::string& body) {
  return words<u32>({type, static_cast<u32>(16 + body.size())}) + words<u64>({time}) + body;
}

std::string load_record(u64 time, u64 address, u64 index, const std::string& name, const std::string& code) {
  return record(0, time, words<u32>({7, 7}) + words<u64>({address, address, code.size(), index}) + name + '\0' + code);
}

/// `first` is loaded with two lines and later moved; `second` takes its place.
std::string sample_dump(u64 flags = 0) {
  return words<u32>({0x4A695444, 1, 40, 62, 0, 7}) + words<u64>({0, flags}) +
         record(2, 90,
                words<u64>({0x5000, 2, 0x5000}) + words<u32>({10, 0}) + "app.js\0"s + words<u64>({0x5002}) +
                    words<u32>({11, 0}) + "\xff\0"s) +
         load_record(100, 0x5000, 1, "first", "\x90\x90\xc3") + record(99, 150, "unknown") +
         record(1, 200, words<u32>({7, 7}) + words<u64>({0x6000, 0x5000, 0x6000, 3, 1})) +
         load_record(300, 0x5000, 2, "second", "\xcc");
}

using Jit = Workshop;

TEST_F(Jit, LoadsAndMovesCode) {
  write_file(at("jit-7.dump"), sample_dump());
  const auto loads = open({.recording = at("perf.data")}).jit_loads(7, kDump);
  ASSERT_EQ(loads.size(), 3);
  const Binary& moved = binary_of(loads[0].mapping);
  EXPECT_THAT(loads[0], FieldsAre(100, FieldsAre(0x5000, 0x5003, testing::_, &moved), false));
  EXPECT_THAT(loads[1], FieldsAre(200, FieldsAre(0x6000, 0x6003, testing::_, &moved), false));
  EXPECT_TRUE(loads[2].replaces);
  EXPECT_EQ(moved.name(), "/work/jitted-7-1.so");
  const u64 offset = loads[1].mapping.offset_of(0x6001);
  EXPECT_THAT(first(9, moved.bytes(offset)), ElementsAre(0x90, 0xc3));
  EXPECT_EQ(moved.symbol(offset).name, "first");
  EXPECT_THAT(moved.lines(offset), ElementsAre(FieldsAre("app.js", 10, "first")));
  EXPECT_THAT(moved.lines(offset + 1), ElementsAre(FieldsAre("app.js", 11, "first")));
  EXPECT_EQ(moved.line_table().size(), 2);

  const Mapping& later = loads[2].mapping;
  EXPECT_THAT(first(9, later.code->bytes(later.offset)), ElementsAre(0xcc));
  EXPECT_THAT(binary_of(later).lines(later.offset), IsEmpty());
  EXPECT_THAT(messages(), IsEmpty());
  EXPECT_THAT(binaries_->jit_loads(7, "/work/core.dump"), IsEmpty());

  bundle("bundle");
  EXPECT_EQ(open({.symfs = at("bundle")}).jit_loads(7, kDump).size(), 3);
}

TEST_F(Jit, ConvertsArchTimestamps) {
  conversion_ = {.shift = 1, .mult = 3, .zero = 1000};
  write_file(at("symfs") + kDump, sample_dump(1));
  EXPECT_EQ(open({.symfs = at("symfs")}).jit_loads(7, kDump).at(0).time, 1150);
}

TEST_F(Jit, DemanglesNames) {
  write_file(at("symfs") + kDump, sample_dump() + load_record(400, 0x7000, 3, "_ZN3jit4stubEv", "\xc3"));
  const Mapping stub = open({.symfs = at("symfs")}).jit_loads(7, kDump).back().mapping;
  EXPECT_EQ(binary_of(stub).symbol(stub.offset).name, "jit::stub");
}

TEST_F(Jit, APerfMapNamesAMemfdToo) {
  constexpr char kMemfd[] = "/memfd:doublemapper (deleted)";
  write_file(at("symfs/tmp/perf-7.map"), "5000 10 Program.Main\n");
  const Mapping named = open({.symfs = at("symfs")}).user_mapping(7, kMemfd, {}, {0x4000, 0x8000, 0x100000});
  EXPECT_EQ(binary_of(named).symbol(named.offset_of(0x5000)).name, "Program.Main");
  EXPECT_EQ(binary_of(binaries_->user_mapping(8, kMemfd, {}, {0x4000, 0x8000, 0})).name(), kMemfd);
}

TEST_F(Jit, KeepsWhatPrecedesDamageAndSaysSo) {
  const std::string dump = sample_dump();
  write_file(at("symfs") + kDump, dump.substr(0, dump.size() - 1));
  EXPECT_EQ(open({.symfs = at("symfs")}).jit_loads(7, kDump).size(), 2);
  EXPECT_THAT(binaries_->jit_loads(8, "/work/jit-8.dump"), IsEmpty());
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("truncated"), HasSubstr("/work/jit-8.dump: not found")));
}

TEST(ParseJitdump, StaysInsideDamagedInput) {
  const std::string dump = sample_dump();
  for (size_t at = 0; at < dump.size(); ++at) {
    for (const char value : {'\0', '\x7f', '\xff'}) {
      std::string damaged = dump;
      damaged[at] = value;
      const Bytes bytes = bytes_of(damaged);
      const Jitdump parsed = parse_jitdump(bytes);
      for (const auto& placement : parsed.placements) {
        const Bytes code = parsed.bodies.at(placement.body).code;
        ASSERT_LE(code.data() + code.size(), bytes.data() + bytes.size());
      }
    }
  }
  EXPECT_EQ(parse_jitdump(bytes_of("text")).error, "is not a jitdump file");
}

TEST_F(Jit, PerfMapNamesAnonymousMemory) {
  write_file(at("symfs/tmp/perf-7.map"), "\uFEFF5000 10 LazyCompile: f app.js\r\nnonsense\n\n0x6000\t0x8\tg");
  const Mapping mapping = open({.symfs = at("symfs")}).user_mapping(7, "//anon", {}, {0x4000, 0x8000, 0});
  const Binary& memory = binary_of(mapping);
  EXPECT_EQ(memory.name(), "/tmp/perf-7.map");
  EXPECT_EQ(memory.short_name(), "[JIT] tid 7");
  EXPECT_EQ(memory.symbol(mapping.offset_of(0x500f)).name, "LazyCompile: f app.js");
  EXPECT_FALSE(memory.symbol(mapping.offset_of(0x5010)));
  EXPECT_EQ(memory.symbol(mapping.offset_of(0x6000)).name, "g");
  EXPECT_THAT(messages(), IsEmpty());
  EXPECT_THAT(memory.bytes(mapping.offset), IsEmpty());
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("jitdump")));
}

}  // namespace
}  // namespace ptdecode::test
