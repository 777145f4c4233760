#include <gmock/gmock.h>

#include <random>

#include "session/binaries/binaries.h"
#include "session/sideband/timeline.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/recording_summary.h"

namespace ptdecode::test {
namespace {

using namespace perf_file;
using testing::ElementsAre;
using testing::HasSubstr;

class DamagedRecording : public testing::Test {
 protected:
  /// The result is valid until the next call.
  const PerfData& open(std::string bytes) {
    data_.reset();
    bytes_ = std::move(bytes);
    data_ = PerfData::from_memory(bytes_of(bytes_));
    return *data_;
  }

  const PerfData& flipped(size_t offset, char mask = '\xff') {
    std::string bytes = file_;
    bytes[offset] ^= mask;
    return open(bytes);
  }

  const std::string file_ = typical_recording().file();
  const std::unique_ptr<PerfData> clean_ = PerfData::from_memory(bytes_of(file_));
  const u64 data_end_ = clean_->shape().data_offset + clean_->shape().data_size;

 private:
  std::string bytes_;
  std::unique_ptr<PerfData> data_;
};

TEST_F(DamagedRecording, AKilledRecordersFileIsReadWholeWithTheSameNames) {
  const PerfData& data = open(file_.substr(0, data_end_).replace(48, 8, 8, '\0'));
  EXPECT_EQ(contents_summary(data), contents_summary(*clean_));
  EXPECT_THAT(data.warnings(), ElementsAre(HasSubstr("killed")));
  EXPECT_EQ(data.events()[0].name, "intel_pt//u");
  EXPECT_EQ(data.events()[1].name, "dummy:u");
  EXPECT_EQ(data.features().arch, "x86_64");
}

TEST_F(DamagedRecording, ACutAnywhereKeepsAllBeforeItAndIsTold) {
  for (u64 cut = clean_->shape().data_offset + 1; cut < file_.size(); ++cut) {
    const PerfData& data = open(file_.substr(0, cut));
    size_t records = 0;
    for (size_t number = 0; number < clean_->record_count(); ++number) {
      const Record record = clean_->record(number);
      records += record.file_offset + kRecordHeaderSize + record.body.size() <= cut;
    }
    u64 missing = 0;
    for (const AuxBuffer& buffer : clean_->aux_buffers())
      missing += std::min(buffer.size, cut - std::min(cut, buffer.file_offset));
    for (const AuxBuffer& buffer : data.aux_buffers()) missing -= buffer.size;
    ASSERT_EQ(data.record_count(), records) << cut;
    ASSERT_EQ(missing, 0U) << cut;
    ASSERT_THAT(data.warnings(), ElementsAre(HasSubstr("cut short"))) << cut;
  }
}

TEST_F(DamagedRecording, ACutPipeIsTold) {
  const std::string pipe = typical_recording().pipe();
  const PerfData& data = open(pipe.substr(0, pipe.find("cccc") + 100));
  EXPECT_EQ(data.aux_buffers().at(2).size, 100U);
  EXPECT_THAT(data.warnings(), ElementsAre(HasSubstr("cut short")));
}

TEST_F(DamagedRecording, ACutCompressedFileIsReadUpToTheCut) {
  const TempDir folder;
  write_file(folder / "perf.data", file_);
  const std::string packed = run({"gzip", "-c", folder / "perf.data"}).out;
  const PerfData& data = open(packed.substr(0, packed.size() - 20));
  EXPECT_EQ(contents_summary(data), contents_summary(*clean_));
  EXPECT_THAT(data.warnings(), testing::Contains(HasSubstr("compressed file is damaged or cut short")));
}

TEST_F(DamagedRecording, EachHeaderFieldIsMendedFromTheOthers) {
  for (size_t field = 16; field <= 48; field += 8) {
    const PerfData& data = flipped(field + 4);
    EXPECT_EQ(contents_summary(data), contents_summary(*clean_)) << field;
    EXPECT_EQ(data.features().cpuid, clean_->features().cpuid) << field;
    EXPECT_THAT(data.warnings(), ElementsAre(HasSubstr("header"))) << field;
  }
}

// A wrong size that ends exactly at a later record cannot be noticed; none of these does.
TEST_F(DamagedRecording, ARecordsSizeIsMendedFromTheNextRecord) {
  for (size_t number = 0; number < clean_->record_count(); ++number) {
    for (const auto& [byte, mask] : {std::pair(6, '\xff'), std::pair(6, '\x18'), std::pair(7, '\xff')}) {
      const PerfData& data = flipped(clean_->record(number).file_offset + byte, mask);
      EXPECT_EQ(contents_summary(data), contents_summary(*clean_)) << number << " " << byte << " " << +mask;
      EXPECT_THAT(data.warnings(), ElementsAre(HasSubstr("size of the record"))) << number << " " << byte;
    }
  }
}

TEST_F(DamagedRecording, ABuffersSizeIsMendedFromTheNextRecord) {
  for (const AuxBuffer& buffer : clean_->aux_buffers()) {
    for (size_t byte = 0; byte < 8; ++byte) {
      const PerfData& data = flipped(buffer.file_offset - sizeof(Auxtrace) + byte);
      EXPECT_EQ(contents_summary(data), contents_summary(*clean_)) << byte;
      EXPECT_THAT(data.warnings(), ElementsAre(HasSubstr("size of the trace buffer"))) << byte;
    }
  }
}

TEST_F(DamagedRecording, ZeroedRecordsCostOnlyThemselves) {
  const u64 start = clean_->record(2).file_offset;
  const u64 size = clean_->record(4).file_offset - start;
  const PerfData& data = open(std::string(file_).replace(start, size, size, '\0'));
  EXPECT_EQ(data.record_count(), clean_->record_count() - 2);
  EXPECT_EQ(data.aux_buffers().size(), 4U);
  EXPECT_THAT(data.warnings(), ElementsAre(HasSubstr("skipped " + std::to_string(size) + " bytes")));
}

TEST_F(DamagedRecording, TheIndexMendsABuffersHeader) {
  for (const AuxIndex::Entry entry : clean_->aux_index().entries()) {
    for (const size_t byte : {0, 1, 3, 6, 7}) {
      const PerfData& data = flipped(entry.offset + byte);
      EXPECT_EQ(contents_summary(data), contents_summary(*clean_)) << byte;
      ASSERT_THAT(data.warnings(), ElementsAre(HasSubstr("from the index"))) << byte;
      EXPECT_EQ(data.troubles()[0].place, "byte " + std::to_string(entry.offset));
    }
  }
}

TEST_F(DamagedRecording, TheIndexReachesABufferBetweenDamagedRecords) {
  const AuxBuffer& buffer = clean_->aux_buffers()[1];
  const u64 start = clean_->aux_index().entries()[1].offset;
  const PerfData& data = open(
      std::string(file_).replace(start - 100, 100, 100, '\0').replace(buffer.file_offset + buffer.size, 8, 8, '\0'));
  ASSERT_EQ(data.aux_buffers().size(), 4U);
  EXPECT_EQ(trace_of(data, data.aux_buffers()[1]), trace_of(*clean_, buffer));
}

TEST_F(DamagedRecording, TheIndexShowsABufferThatAWrongSizeCovers) {
  const std::vector<AuxBuffer>& buffers = clean_->aux_buffers();
  const u64 size = buffers[1].file_offset + buffers[1].size - buffers[0].file_offset;
  const PerfData& data =
      open(std::string(file_).replace(buffers[0].file_offset - sizeof(Auxtrace), 8, ByteWriter().put(size).str()));
  EXPECT_EQ(contents_summary(data), contents_summary(*clean_));
  EXPECT_FALSE(is_whole(data.troubles()));
}

TEST_F(DamagedRecording, AStaleIndexIsToldAndCostsNothing) {
  const std::vector<u8> stored = clean_->aux_index().encode();
  const size_t at = file_.rfind(std::string(stored.begin(), stored.end()));
  ASSERT_NE(at, std::string::npos);
  for (u64 shift = 4; shift < 1024; shift += 4) {
    const std::vector<u8> stale = clean_->aux_index().encode(shift);
    const PerfData& data = open(std::string(file_).replace(at, stale.size(), std::string(stale.begin(), stale.end())));
    EXPECT_EQ(contents_summary(data), contents_summary(*clean_)) << shift;
    EXPECT_THAT(data.warnings(), ElementsAre(HasSubstr("the index of the trace lacks"))) << shift;
    EXPECT_TRUE(is_whole(data.troubles()));
  }
}

TEST_F(DamagedRecording, RandomDamageIsRefusedOrKeepsEveryPromise) {
  std::mt19937 random(1);
  RecordingBuilder recording = typical_recording();
  recording.kernel_mmap(0xffffffff81000000, 0x10000, "[kernel.kallsyms]_text").fork(9, 9);
  recording.ksymbol(0xffffffffa0000000, 64, "bpf").text_poke(0xffffffff81000ffe, bytes_of("old"), bytes_of("new"));
  recording.event("cycles", 0, 0, RecordingBuilder::kSampleType | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_AUX);
  recording.sample({.call_chain = bytes_of("12345678"), .aux = bytes_of("12345678")});
  const std::string forms[] = {recording.file(), recording.pipe()};
  int opened = 0;
  for (int round = 0; round < 4000; ++round) {
    std::string bytes = forms[round % 2];
    for (int flips = 1 + round % 7; flips > 0; --flips) bytes[random() % bytes.size()] = static_cast<char>(random());
    const PerfData* data = nullptr;
    try {
      data = &open(bytes);
    } catch (const std::runtime_error&) {
      continue;
    }
    ++opened;
    for (const AuxBuffer& buffer : data->aux_buffers()) ASSERT_LE(buffer.file_offset + buffer.size, bytes.size());
    for (size_t number = 1; number < data->record_count(); ++number) {
      ASSERT_LE(data->record_time(number - 1), data->record_time(number));
      ASSERT_LE(data->sample_fields(data->record(number)).call_chain.size(), bytes.size());
    }
    Binaries binaries(*data, {});
    const Timeline timeline(*data, binaries);
    const Mapping* mapping = timeline.find(timeline.scope(7, 8, data->record_count()).task.space, 0x1800);
    ASSERT_TRUE(mapping == nullptr || (mapping->start <= 0x1800 && mapping->end > 0x1800 && mapping->code != nullptr));
  }
  EXPECT_GT(opened, 3800);
}

}  // namespace
}  // namespace ptdecode::test
