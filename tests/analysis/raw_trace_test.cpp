// Trace without a perf.data, and code without a file.
#include <gmock/gmock.h>

#include <fstream>
#include <map>

#include "ptdecode/flow.h"
#include "ptdecode/raw.h"
#include "ptdecode/samples.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/etm_scenario.h"
#include "tests/support/paths.h"
#include "tests/support/pt_packets.h"

namespace ptdecode::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

size_t copy_from(std::string_view bytes, u64 offset, std::span<std::byte> into) {
  return offset < bytes.size() ? bytes.copy(reinterpret_cast<char*>(into.data()), into.size(), offset) : 0;
}

/// Memory with code at one address, given out a few bytes at a time.
OpenOptions memory(u64 address, std::string_view hex) {
  const std::vector<u8> code = from_hex(hex);
  return {.read_code = [address, bytes = std::string(code.begin(), code.end())](const CodeRequest& request, auto into) {
    return copy_from(bytes, request.offset - address, into.first(std::min<size_t>(3, into.size())));
  }};
}

Trace open_raw(const std::vector<u8>& bytes, const RawTrace& raw, const OpenOptions& options) {
  return Trace::from_raw(std::as_bytes(std::span(bytes)), raw, options);
}

std::vector<std::string> branches(const Trace& trace) {
  std::vector<std::string> lines;
  for (const Sample& sample : Samples(trace, {.itrace = "be"})) {
    const std::string when = sample.time != 0 ? fmt::format(" @{}", sample.time) : "";
    lines.push_back(sample.kind == Sample::Kind::Error ? std::string(sample.event)
                                                       : fmt::format("{:x}>{:x}{}", sample.ip, sample.target, when));
  }
  return lines;
}

u64 instructions(const Trace& trace) {
  u64 count = 0;
  for (const BlockRun& run : ControlFlow(trace)) count += run.instructions;
  return count;
}

TEST(RawTrace, PtRunsThroughMemoryAcrossAPage) {
  // ffd: mov $1,%eax; 1002: jne ffd; 1004: syscall
  const auto packets = PtPackets().raw("ffff").sync().pge(0xffd).tnt("TN").pgd();
  const Trace trace = open_raw(packets.bytes(), {RawPt{}}, memory(0xffd, "b801000000 75f9 0f05"));
  EXPECT_THAT(branches(trace), ElementsAre("0>ffd", "1002>ffd", "1004>0"));
  EXPECT_EQ(instructions(trace), 5);
  EXPECT_THAT(trace.warnings(), ElementsAre());
}

TEST(RawTrace, PtHasTimeAndKernelAddresses) {
  constexpr u64 kCode = 0xffffffff81000000;
  const auto packets = PtPackets().sync(0, 6000).pge(kCode).tnt("T").tsc(8000).tnt("N").pgd();
  const Trace trace = open_raw(packets.bytes(), {RawPt{.tsc_hz = 2000000000}}, memory(kCode, "75fe 0f07"));
  EXPECT_THAT(branches(trace), ElementsAre("0>ffffffff81000000 @3000", "ffffffff81000000>ffffffff81000000 @3000",
                                           "ffffffff81000002>0 @4000"));
}

TEST(RawTrace, CodeThatNobodyGivesIsNamed) {
  const Trace trace = open_raw(PtPackets().sync().pge(0x5000).pgd().bytes(), {RawPt{}}, memory(0x1000, "0f05"));
  EXPECT_THAT(branches(trace), testing::Contains("Failed to get instruction"));
  EXPECT_THAT(trace.warnings(), testing::Contains(HasSubstr("read_code did not give")));
}

TEST(RawTrace, EtmDecodesBareAndInFrames) {
  // 1000: nop; 1004: b.ne 1000; 1008: ret
  const OpenOptions code = memory(0x1000, "1f2003d5 e1ffff54 c0035fd6");
  const std::vector<u8> bare =
      from_hex(v4::sync() + v4::trace_on(0x1000, 77) + v4::atoms("ENE") + v4::address(0x1000) + v4::atoms("N"));
  const std::vector<u8> frames = v4::in_frames(bare, 0x10);
  const etm::Unit unit = v4::unit();
  RawEtm etm{RawEtm::Protocol::EtmV4, unit.config, unit.idr0, unit.idr1, unit.idr2};
  EXPECT_THAT(branches(open_raw(bare, {etm}, code)), testing::IsSupersetOf({"0>1000", "1004>1000", "1008>1000"}));
  EXPECT_EQ(instructions(open_raw(bare, {etm}, code)), 7);
  etm.trace_id = 0x10;
  EXPECT_EQ(instructions(open_raw(frames, {etm}, code)), 7);
  etm.trace_id = 0x11;
  EXPECT_EQ(instructions(open_raw(frames, {etm}, code)), 0);
}

TEST(RawTrace, BadSettingsAreRefusedAndNoBytesAreNoSamples) {
  EXPECT_THROW(open_raw({}, {RawPt{.mtc_period = 16}}, {}), std::runtime_error);
  EXPECT_THROW(open_raw({}, {RawEtm{.trace_id = 0x70}}, {}), std::runtime_error);
  EXPECT_THAT(branches(open_raw({}, {RawPt{}}, {})), ElementsAre());
  EXPECT_THAT(branches(open_raw({}, {RawEtm{}}, {})), ElementsAre());
}

TEST(RawTrace, AWholeRunDecodesFromMappedFiles) {
  const std::filesystem::path folder = sim::case_directory("pt-thread");
  RawTrace raw{RawPt{}};
  std::ifstream maps(folder / "maps.txt");
  for (RawMapping m; maps >> m.path >> std::hex >> m.offset >> m.size >> m.address;) raw.mappings.push_back(m);
  const std::string bytes = read_file(folder / "trace.pt");
  const Trace trace = Trace::from_raw(std::as_bytes(std::span(bytes)), raw, {.symfs = sim::symfs_path()});
  EXPECT_EQ(instructions(trace), sim::load_truth("pt-thread").instructions);
  EXPECT_FALSE(Samples(trace, {.filter = {.symbols = {"work"}}}).next_batch().empty());
}

TEST(SuppliedCode, StandsInForMissingFiles) {
  const TempDir empty;
  std::map<std::string, std::string> files;
  const auto read = [&](const CodeRequest& request, std::span<std::byte> into) {
    EXPECT_EQ(request.build_id.size(), 40);
    const auto [file, added] = files.try_emplace(std::string(request.binary));
    if (added) file->second = read_file(sim::symfs_path().string() + file->first);
    return copy_from(file->second, request.offset, into);
  };
  const Trace trace = Trace::open(sim::perf_data_path("etm4-cpu"), {.symfs = empty.path(), .read_code = read});
  EXPECT_EQ(instructions(trace), sim::load_truth("etm4-cpu").instructions);
  EXPECT_THAT(trace.warnings(), ElementsAre());
}

TEST(SuppliedCode, WhatTheReaderThrowsEndsTheDecode) {
  const TempDir empty;
  const auto fail = [](const CodeRequest&, std::span<std::byte>) -> size_t { throw std::domain_error("detached"); };
  Samples samples(Trace::open(sim::perf_data_path("pt-multi"), {.symfs = empty.path(), .read_code = fail}));
  EXPECT_THROW(samples.next_batch(), std::domain_error);
  EXPECT_TRUE(samples.next_batch().empty());
}

}  // namespace
}  // namespace ptdecode::test
