// Files that change while they are in use, and more of them than a process may map.
#include <csignal>

#include "decoder/code/block_cache.h"
#include "ptdecode/check.h"
#include "ptdecode/errors.h"
#include "session/binaries/file_image.h"
#include "session/bus_errors.h"
#include "tests/session/binaries/workshop.h"

namespace ptdecode::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::ThrowsMessage;

using UnguardedDeathTest = Workshop;  // such suites run first, so nothing catches bus errors yet

TEST_F(UnguardedDeathTest, TheLibraryHandlesNoSignalAndStillSurvivesABinaryThatShrinks) {
  const auto read_after_shrinking = [&] {
    shell("cp /bin/sh program");
    open();
    const Bytes code = map(at("program")).bytes(0);
    shell(": >program");
    std::_Exit(code[1]);
  };
  EXPECT_EXIT(read_after_shrinking(), testing::ExitedWithCode('E'), "");
  EXPECT_FALSE(bus_errors_are_caught());
}

class ChangingFiles : public Workshop {
 protected:
  /// Old enough for any change to show in their times.
  ChangingFiles() {
    catch_bus_errors();
    shell("cp -r " PTDECODE_SOURCE "/testdata/demo/* .; cp /bin/sh program; touch -d 2001-01-01 *.data program");
  }

  Trace open_then(const std::string& command, const std::string& name = "perf.data") const {
    Trace trace = Trace::open(at(name), {.symfs = at("symfs")});
    shell(command);
    return trace;
  }
};

TEST_F(ChangingFiles, ARecordingThatShrinksIsNamed) {
  for (const std::string name : {"perf.data", "bts.data", "coresight.data"}) {
    const Trace trace = open_then("truncate -s 5000 " + name, name);
    EXPECT_THAT([&] { check(trace); }, ThrowsMessage<BadInput>(HasSubstr(name + " shrank while it was read")));
  }
}

TEST_F(ChangingFiles, ARecordingThatIsOverwrittenIsNamed) {
  const Trace trace = open_then("cp bts.data perf.data");
  EXPECT_THAT([&] { check(trace); }, ThrowsMessage<BadInput>(HasSubstr("perf.data was overwritten")));
}

TEST_F(ChangingFiles, ARecordingMayGrowOrBeReplaced) {
  EXPECT_TRUE(check(open_then("echo more >>perf.data; mv bts.data perf.data")).ok());
}

TEST_F(ChangingFiles, ABinaryThatShrinksIsNamed) {
  open();
  const Binary& binary = map(at("program"));
  const Bytes code = binary.bytes(0x8000);
  shell(": >program");
  EXPECT_EQ(code[0], 0);
  EXPECT_THAT([&] { binary.bytes(0x8000); }, ThrowsMessage<BadInput>(HasSubstr("program was overwritten or cut")));
  EXPECT_THAT(messages(), Contains(HasSubstr("program changed while it was read")));
}

TEST_F(ChangingFiles, ABinaryThatIsOverwrittenIsNamedButNotOneThatIsReplaced) {
  shell("cp -p program other");
  open();
  for (const char* name : {"program", "other"}) map(at(name)).bytes(0);
  shell("cp /bin/bash program; rm other; cp /bin/true other");
  ASSERT_THAT(messages(), testing::ElementsAre(HasSubstr("program changed while it was read")));
  EXPECT_TRUE(binaries_->problems()[0].trouble().is_loss());
}

TEST_F(ChangingFiles, OtherBusErrorsStillEndTheProcess) {
  open();
  map(at("program")).bytes(0);
  EXPECT_DEATH(std::raise(SIGBUS), "");
}

TEST(ManyFiles, ThoseBeyondTheMappingsAreRead) {
  catch_bus_errors();
  const TempDir folder;
  write_file(folder / "file", std::string(20'000, 'x'));
  std::vector<std::unique_ptr<FileImage>> images(FileMapping::kMost + 10);
  std::string error;
  for (auto& image : images) image = FileImage::open(folder / "file", error);
  ASSERT_EQ(error, "");
  EXPECT_EQ(images.back()->bytes().back(), 'x');
}

TEST(ManyFiles, TheBlockCacheHasRoomForAnyNumberOfLargeMappings) {
  struct Returns : Code {
    Bytes bytes(u64 /*offset*/) const override { return bytes_of("\xc3"); }
  } const code;
  BlockCache cache;
  std::vector<std::pair<ImageId, BlockId>> made;
  for (u64 number = 0; number < 200'000; ++number) {
    const ImageId image = cache.intern({&code, number, number + (1 << 20), Isa::X64});
    made.emplace_back(image, cache.at(image, 16));
  }
  for (const auto& [image, block] : made) {
    ASSERT_EQ(cache.at(image, 16), block);
    ASSERT_EQ(cache.blocks()[block].image, image);
  }
}

}  // namespace
}  // namespace ptdecode::test
