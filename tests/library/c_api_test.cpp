#include "ptdecode/c_api.h"

#include <gmock/gmock.h>

#include "ptdecode/flow.h"
#include "ptdecode/samples.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/paths.h"
#include "tests/support/pt_packets.h"
#include "tests/support/samples.h"

namespace ptdecode::test {
namespace {

using testing::HasSubstr;

// Programs that are already compiled depend on these.
static_assert(sizeof(ptdecode_sample) == 120 && offsetof(ptdecode_sample, space) == 72);
static_assert(sizeof(ptdecode_run) == 48 && sizeof(ptdecode_block) == 24 && sizeof(ptdecode_location) == 32);
static_assert(sizeof(ptdecode_mapping) == 32 && sizeof(ptdecode_error) == 1024);
static_assert(offsetof(ptdecode_open_options, context) == 64 && offsetof(ptdecode_raw, trace_id) == 84 &&
              offsetof(ptdecode_decode_options, ipc) == 28);

class CApi : public testing::Test {
 protected:
  ~CApi() override {
    ptdecode_samples_free(samples_);
    ptdecode_flow_free(flow_);
    ptdecode_close(trace_);
  }

  void open(const char* name) {
    trace_ = ptdecode_open(sim::perf_data_path(name).c_str(), &options_, &error_);
    ASSERT_NE(trace_, nullptr) << error_.message;
  }

  u64 count_instructions() {
    u64 count = 0;
    const ptdecode_run* runs = nullptr;
    for (ptrdiff_t size = 0; (size = ptdecode_flow_next(flow_, &runs, &error_)) > 0;) {
      for (ptrdiff_t run = 0; run < size; ++run) {
        const ptdecode_block* blocks = ptdecode_flow_blocks(flow_, run, &error_);
        for (u32 block = 0; block < runs[run].block_count; ++block) count += blocks[block].instructions;
      }
    }
    return count;
  }

  std::string symfs_ = sim::symfs_path();
  ptdecode_open_options options_{.size = sizeof options_, .symfs = symfs_.c_str()};
  ptdecode_error error_{};
  ptdecode_trace* trace_ = nullptr;
  ptdecode_samples* samples_ = nullptr;
  ptdecode_flow* flow_ = nullptr;
  const ptdecode_sample* batch_ = nullptr;
};

TEST_F(CApi, SamplesAreThoseOfCpp) {
  open("pt-cyc");
  const ptdecode_decode_options decode{.size = sizeof decode, .ipc = 1};
  samples_ = ptdecode_samples_new(trace_, "ci100igl8", &decode, &error_);
  ptdecode_close(std::exchange(trace_, nullptr));
  ptrdiff_t left = 0;
  u64 cycles = 0;
  for (const Sample& s : Samples(open_case("pt-cyc"), {.itrace = "ci100igl8", .ipc = true})) {
    if (left-- == 0) left = ptdecode_samples_next(samples_, &batch_, &error_) - 1;
    ASSERT_GE(left, 0);
    const ptdecode_sample& c = *batch_++;
    ASSERT_EQ(std::tie(c.length, c.flags, c.cpu, c.pid, c.tid, c.time, c.ip, c.target, c.period, c.ipc_cycles),
              std::tie(s.length, s.flags, s.cpu, s.pid, s.tid, s.time, s.ip, s.target, s.period, s.ipc_cycles));
    ASSERT_EQ(c.kind, s.kind == Sample::Kind::Branch ? PTDECODE_SAMPLE_BRANCH : PTDECODE_SAMPLE_INSTRUCTION);
    ASSERT_TRUE(c.comm == s.comm && c.event == s.event);
    ASSERT_TRUE(std::ranges::equal(std::span(c.call_chain, c.call_chain_count), s.call_chain));
    ASSERT_TRUE(std::ranges::equal(std::span(c.branch_stack, c.branch_stack_count), s.branch_stack, {},
                                   &ptdecode_stacked_branch::to, &StackedBranch::to));
    cycles += c.ipc_cycles;
  }
  EXPECT_GT(cycles, 0);
  EXPECT_EQ(ptdecode_samples_next(samples_, &batch_, &error_), 0);
}

TEST_F(CApi, TheFlowOfARecordingInMemorySeeksAndCancels) {
  const std::string contents = read_file(sim::perf_data_path("pt-multi"));
  trace_ = ptdecode_open_memory(contents.data(), contents.size(), &options_, &error_);
  flow_ = ptdecode_flow_new(trace_, nullptr, &error_);
  const u64 all = sim::load_truth("pt-multi").instructions;
  EXPECT_EQ(count_instructions(), all);
  EXPECT_EQ(ptdecode_flow_blocks(flow_, 0, &error_), nullptr);
  EXPECT_EQ(ptdecode_flow_seek(flow_, 0, &error_), 0);
  EXPECT_EQ(count_instructions(), all);
  EXPECT_EQ(ptdecode_flow_seek(flow_, 0, &error_), 0);
  ptdecode_flow_cancel(flow_);
  EXPECT_EQ(count_instructions(), 0);
  ptdecode_flow_free(std::exchange(flow_, nullptr));
}

TEST_F(CApi, SymbolsAndLinesResolve) {
  open("pt-raytrace");
  samples_ = ptdecode_samples_new(trace_, "c", nullptr, &error_);
  ASSERT_GT(ptdecode_samples_next(samples_, &batch_, &error_), 1);
  ptdecode_location location;
  ASSERT_EQ(ptdecode_locate(trace_, batch_[1].space, batch_[1].target, &location, &error_), 0);
  EXPECT_EQ(location.link_address, sim::load_truth("pt-raytrace").function(location.symbol).address);
  std::string file;
  const auto keep = [](void* to, const char* name, uint32_t, const char*) { *static_cast<std::string*>(to) = name; };
  EXPECT_EQ(ptdecode_lines(trace_, batch_[1].space, batch_[1].target, keep, &file, &error_), 0);
  EXPECT_THAT(file, HasSubstr("programs/"));
  ASSERT_EQ(ptdecode_locate(trace_, ~u64{0}, 1, &location, &error_), 0);
  EXPECT_STREQ(location.symbol, "");
}

TEST_F(CApi, RawTraceRunsInTheCallersMemory) {
  std::vector<u8> code = from_hex("90 75fd 0f05");
  options_.context = &code;
  options_.read_code = [](void* context, const char*, const char*, uint64_t address, void* into, size_t) -> size_t {
    const auto& bytes = *static_cast<std::vector<u8>*>(context);
    if (address - 0x1000 >= bytes.size()) return 0;
    *static_cast<u8*>(into) = bytes[address - 0x1000];
    return 1;
  };
  const std::vector<u8> packets = PtPackets().sync().pge(0x1000).tnt("TTN").pgd().pge(0x2000).pgd().bytes();
  trace_ = ptdecode_open_raw(packets.data(), packets.size(), nullptr, &options_, &error_);
  flow_ = ptdecode_flow_new(trace_, nullptr, &error_);
  EXPECT_EQ(count_instructions(), 7);
  std::string lines;
  const auto add = [](void* to, const char* line) { *static_cast<std::string*>(to) += line; };
  EXPECT_EQ(ptdecode_warnings(trace_, add, &lines, &error_), 0);
  EXPECT_THAT(lines, HasSubstr("[memory]"));
  std::vector<std::string> binaries;
  const auto add_binary = [](void* to, const ptdecode_trouble* trouble) {
    if (trouble->kind == PTDECODE_TROUBLE_BINARY) static_cast<decltype(binaries)*>(to)->emplace_back(trouble->binary);
  };
  EXPECT_EQ(ptdecode_troubles(trace_, add_binary, &binaries, &error_), 0);
  EXPECT_THAT(binaries, testing::ElementsAre("[memory]"));
  EXPECT_EQ(ptdecode_flow_seek(flow_, 1, &error_), -1);
  EXPECT_EQ(ptdecode_error_kind(&error_), PTDECODE_ERROR_CANNOT_ANSWER);
}

TEST_F(CApi, FailuresNameTheirCause) {
  EXPECT_EQ(ptdecode_open("/no/such/file", nullptr, &error_), nullptr);
  EXPECT_THAT(error_.message, HasSubstr("/no/such/file: No such file"));
  EXPECT_EQ(ptdecode_open(std::string(5000, 'x').c_str(), nullptr, &error_), nullptr);
  EXPECT_EQ(std::strlen(error_.message), sizeof error_.message - 2);
  EXPECT_EQ(ptdecode_error_kind(&error_), PTDECODE_ERROR_BAD_INPUT);
  EXPECT_EQ(ptdecode_open(nullptr, nullptr, nullptr), nullptr);
  EXPECT_EQ(ptdecode_samples_next(nullptr, &batch_, &error_), -1);
  EXPECT_STREQ(error_.message, "the reader is NULL");
  open("pt-thread");
  EXPECT_EQ(ptdecode_samples_new(trace_, "?", nullptr, &error_), nullptr);
  EXPECT_THAT(error_.message, HasSubstr("itrace"));
  EXPECT_EQ(ptdecode_error_kind(&error_), PTDECODE_ERROR_BAD_OPTION);
}

TEST_F(CApi, OptionsOfOtherVersionsAreUnderstood) {
  struct {
    ptdecode_decode_options known;
    u64 later;
  } options{{.size = sizeof options, .last_time = 1}, 1};
  open("pt-cpu");
  EXPECT_EQ(ptdecode_flow_new(trace_, &options.known, &error_), nullptr);
  EXPECT_THAT(error_.message, HasSubstr("this version"));
  options.later = 0;
  flow_ = ptdecode_flow_new(trace_, &options.known, &error_);
  ASSERT_NE(flow_, nullptr);
  EXPECT_EQ(count_instructions(), 0);
  ptdecode_flow_free(flow_);
  options.known.size = offsetof(ptdecode_decode_options, last_time);
  flow_ = ptdecode_flow_new(trace_, &options.known, &error_);
  EXPECT_EQ(count_instructions(), sim::load_truth("pt-cpu").instructions);
}

}  // namespace
}  // namespace ptdecode::test
