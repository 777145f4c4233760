// What the recorder chooses on machines that these tests describe in sysfs trees, and how it reads each kind of AUX
// ring.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "ptdecode/errors.h"
#include "record/event_plan.h"
#include "record/switch_backlog.h"
#include "session/formats/etm_units.h"
#include "session/formats/pt_info.h"
#include "session/perfdata/format.h"
#include "session/perfdata/writer.h"
#include "tests/support/paths.h"

namespace ptdecode::recorder {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

using Files = std::vector<std::pair<std::string, std::string>>;

class RecorderSettings : public testing::Test {
 protected:
  RecorderSettings() {
    write("", {{"sys/devices/system/cpu/online", "0-1,3"}, {"proc/sys/kernel/osrelease", "6.1.0-9"}});
  }

  void write(const std::string& folder, const Files& files) const {
    for (const auto& [name, text] : files) test::write_file(root_ / folder / name, text + "\n");
  }

  void write_pmu(const std::string& name, const Files& files) const { write(kPmuFolder + 1 + ("/" + name), files); }

  void add_broadwell() const {
    write_pmu("intel_pt", {{"type", "8"},
                           {"format/pt", "config:0"},
                           {"format/cyc", "config:1"},
                           {"format/mtc", "config:9"},
                           {"format/tsc", "config:10"},
                           {"format/noretcomp", "config:11"},
                           {"format/ptw", "config:12"},
                           {"format/branch", "config:13"},
                           {"format/mtc_period", "config:14-17"},
                           {"format/psb_period", "config:24-27"},
                           {"caps/mtc", "0"},
                           {"caps/psb_cyc", "0"}});
    write_pmu("intel_bts", {{"type", "7"}});
  }

  void add_skylake() const {
    add_broadwell();
    write_pmu("intel_pt", {{"caps/mtc", "1"},
                           {"caps/mtc_periods", "249"},
                           {"caps/psb_cyc", "1"},
                           {"caps/psb_periods", "3f"},
                           {"nr_addr_filters", "2"},
                           {"tsc_art_ratio", "284:2"},
                           {"max_nonturbo_ratio", "34"}});
  }

  void add_coresight(const std::string& context_bit, const Files& registers) const {
    write_pmu("cs_etm", {{"type", "10"},
                         {"format/contextid", "config:" + context_bit},
                         {"format/timestamp", "config:28"},
                         {"format/retstack", "config:29"},
                         {"sinks/tmc_etr0", "0xa7509e5c"}});
    for (const char* cpu : {"cs_etm/cpu0", "cs_etm/cpu1", "cs_etm/cpu3"}) write_pmu(cpu, registers);
  }

  static Files etm_v4(const std::string& idr2) {
    return {{"trcidr/trcidr0", "0x28000ea1"},
            {"trcidr/trcidr1", "0x4100f403"},
            {"trcidr/trcidr2", idr2},
            {"trcidr/trcidr8", "0x0"},
            {"mgmt/trcauthstatus", "0xcc"}};
  }

  EventPlan plan(const std::string& event = "") {
    options_.events.names.assign(event.empty() ? 0 : 1, event);
    return plan_events(Host(root_.path()), options_, abilities_);
  }

  /// A recording with the plan's events and AUXTRACE_INFO, for the decoders to read.
  const PerfData& recording_of(const EventPlan& plan) {
    std::vector<Event> events;
    events.reserve(plan.events.size());
    for (const PlannedEvent& event : plan.events) events.push_back({event.attr, event.name, {events.size() + 1}});
    ByteWriter info;
    info.begin_record(perf_file::kAuxtraceInfo).append(plan.unit->info(plan.circumstances)).end_record();
    file_ = FileFrame(events, {}).pipe_head() + info.str();
    data_ = PerfData::from_memory(bytes_of(file_));
    return *data_;
  }

  static std::vector<u64> info_words(const EventPlan& plan) {
    const std::string info = plan.unit->info(plan.circumstances);
    std::vector<u64> words(info.size() / sizeof(u64));
    std::memcpy(words.data(), info.data(), info.size());
    return words;
  }

  test::TempDir root_;
  RecordOptions options_;
  KernelAbilities abilities_{
      .text_pokes = true, .clock = TimeConversion{31, 1000, 77}, .cpu_wide = [] { return true; }};
  std::string file_;
  std::unique_ptr<PerfData> data_;
};

TEST_F(RecorderSettings, IntelPtGetsAllTheTimingThatTheCpuHas) {
  add_broadwell();
  EXPECT_EQ(plan().unit->settings(), "intel_pt/pt,branch,tsc/");
  EXPECT_THAT(plan().notes, Contains(HasSubstr("cannot count cycles")));

  add_skylake();
  EventPlan chosen = plan();
  EXPECT_EQ(chosen.events.front().attr.config, 0x300e603U);
  EXPECT_FALSE(chosen.per_thread);
  chosen.add_filters(
      {{"f", 0x555500001140, 0x20, "/bin/a", 0x1140}, {"g", 0xffffffff81000000, 8, "", 0xffffffff81000000}});
  EXPECT_EQ(chosen.circumstances.filter, "filter 0x1140/0x20@/bin/a,filter 0xffffffff81000000/0x8");
  const PtInfo info = read_pt_info(recording_of(chosen));
  EXPECT_TRUE(info.timed && info.per_cpu && info.config.cyc && info.config.filtered_out && !info.snapshots);
  EXPECT_EQ(info.switches, PtInfo::Switches::PerTask);
  EXPECT_EQ(std::tuple(info.config.ctc_numerator, info.config.ctc_denominator, info.config.nonturbo_ratio,
                       info.config.mtc_shift, info.psb_period, info.conversion.zero),
            std::tuple(284U, 2U, 34U, 3U, 16384U, 77U));

  write_pmu("intel_pt", {{"caps/mtc_periods", "240"}, {"caps/psb_periods", "7"}, {"caps/ptwrite", "1"}});
  EXPECT_EQ(plan().unit->settings(), "intel_pt/pt,branch,tsc,mtc,mtc_period=6,cyc,psb_period=2,ptw/");
  options_.snapshots.enabled = true;
  EXPECT_EQ(read_pt_info(recording_of(plan())).psb_period, 4096U);
}

TEST_F(RecorderSettings, TermsOverrideAndAreChecked) {
  add_skylake();
  const EventPlan chosen = plan("cpu-clock,intel_pt/cyc=0,noretcomp,mtc_period=9/k");
  EXPECT_EQ(chosen.events.front().attr.config, 0x3026e01U);
  EXPECT_EQ(chosen.events.front().name, "intel_pt/cyc=0,noretcomp,mtc_period=9/k");
  EXPECT_TRUE(chosen.needs_kcore && chosen.events.back().attr.text_poke);
  EXPECT_EQ(read_pt_info(recording_of(chosen)).switches, PtInfo::Switches::CpuWide);

  EXPECT_THAT([&] { plan("intel_pt/mtc_period=4/"); },
              ThrowsMessage<BadOption>(HasSubstr("mtc_period 0, 3, 6, 9, not 4")));
  EXPECT_THAT([&] { plan("intel_pt/mtc_period=16/"); }, ThrowsMessage<BadOption>(HasSubstr("does not fit")));
  EXPECT_THAT([&] { plan("intel_pt/ptw/"); }, ThrowsMessage<BadOption>(HasSubstr("lacks ptw")));
  EXPECT_THAT([&] { plan("intel_pt/cycles/"); }, ThrowsMessage<BadOption>(HasSubstr("it has branch, cyc,")));
  options_.events.call_chains = true;
  EXPECT_THAT([&] { plan("intel_pt"); }, ThrowsMessage<BadOption>(HasSubstr("only for samples")));
  options_.events.call_chains = false;
  EXPECT_THAT([&] { plan("cs_etm"); }, ThrowsMessage<Refusal>(HasSubstr("no cs_etm, but intel_pt, intel_bts")));
  EXPECT_THAT(
      [&] {
        plan().add_filters({{"a"}, {"b"}, {"c"}});
      },
      ThrowsMessage<Refusal>(HasSubstr("2 address filters")));
}

TEST_F(RecorderSettings, ATraceWithoutTimesGoesByThread) {
  add_skylake();
  const EventPlan bts = plan("intel_bts");
  EXPECT_TRUE(bts.per_thread && !bts.events.front().attr.inherit);
  EXPECT_THAT(info_words(bts), ElementsAre(2, 7, 31, 1000, 77, 1, 0));
  abilities_.clock.reset();
  EXPECT_TRUE(plan().per_thread);
  EXPECT_FALSE(read_pt_info(recording_of(plan())).timed);
  options_.target.all_cpus = true;
  EXPECT_THAT([&] { plan(); }, ThrowsMessage<Refusal>(HasSubstr("does not keep time by the TSC")));
}

TEST_F(RecorderSettings, CoreSightTellsItsRegisters) {
  add_coresight("14", etm_v4("0x488"));
  const EventPlan chosen = plan("cs_etm/@tmc_etr0,retstack/");
  EXPECT_EQ(chosen.events.front().attr.config, 0x30004000U);
  EXPECT_EQ(chosen.events.front().attr.config2, 0xa7509e5cU);
  std::vector<u64> words = info_words(chosen);
  words.resize(14);
  EXPECT_THAT(words, ElementsAre(3, 1, u64{10} << 32 | 3, 0, kEtmV4Magic, 0, 7, 0x1840, 0x10, 0x28000ea1, 0x4100f403,
                                 0x488, 0, 0xcc));
  EXPECT_EQ(EtmUnits(recording_of(chosen)).of_id(0x16, 3)->cpu, 3);
  EXPECT_THAT([&] { plan("cs_etm/@etf/"); }, ThrowsMessage<BadOption>(HasSubstr("it has tmc_etr0")));
}

TEST_F(RecorderSettings, EteUnderANewKernelAtEl2) {
  Files registers = etm_v4("0xc0001088");
  registers.insert(registers.end(), {{"mgmt/trcdevarch", "0x47705a13"}, {"ts_source", "1"}});
  add_coresight("15", registers);
  write("", {{"proc/sys/kernel/osrelease", "6.12.1"}});
  EXPECT_EQ(info_words(plan())[1], 2U);
  const EtmUnits units(recording_of(plan()));
  EXPECT_TRUE(units.virtual_timestamps());
  EXPECT_EQ(units.of_cpu(1).protocol, etm::Protocol::Ete);
  EXPECT_EQ(units.of_cpu(1).config, 0x8880U);
}

TEST_F(RecorderSettings, OlderCoreSightGoesByThreadWithoutTimes) {
  add_coresight("15", etm_v4("0x488"));  // its virtual context ids are too short
  EXPECT_TRUE(plan().per_thread);
  std::filesystem::remove_all(root_ / "sys/bus");
  add_coresight("14", {{"mgmt/etmccer", "0x34c01ac2"}, {"mgmt/etmidr", "0x411cf312"}});
  const EventPlan chosen = plan();
  for (const PlannedEvent& event : chosen.events) EXPECT_EQ(event.attr.sample_type & PERF_SAMPLE_TIME, 0U);
  EXPECT_EQ(EtmUnits(recording_of(chosen)).of_cpu(0).protocol, etm::Protocol::Ptm);
}

TEST_F(RecorderSettings, SpeStandsInForACoreSightWithoutUnits) {
  write_pmu("cs_etm", {{"type", "10"}});
  write_pmu("arm_spe_0", {{"type", "11"},
                          {"cpumask", "1-3"},
                          {"caps/min_interval", "1024"},
                          {"format/ts_enable", "config:0"},
                          {"format/jitter", "config:16"},
                          {"format/min_latency", "config2:0-11"},
                          {"format/inv_event_filter", "config3:0-63"}});
  const EventPlan chosen = plan();
  EXPECT_EQ(chosen.events.front().attr.config, 0x10001U);
  EXPECT_EQ(chosen.events.front().attr.sample_period, 4096U);
  EXPECT_THAT(chosen.notes, Contains(HasSubstr("only cpus 1,3 have arm_spe_0")));
  EXPECT_THAT(info_words(chosen), ElementsAre(4, 11, 1));
  EXPECT_EQ(plan("arm_spe/min_latency=50/").events.front().attr.config2, 50U);
  options_.events.period = 100;
  EXPECT_THAT([&] { plan(); }, ThrowsMessage<BadOption>(HasSubstr("at least 1024")));
}

TEST_F(RecorderSettings, SaysWhyThereIsNoUnit) {
  for (const auto& [cpuinfo, cause] :
       {std::pair("vendor_id\t: GenuineIntel\nflags\t\t: fpu hypervisor", "virtual machine"),
        std::pair("vendor_id\t: GenuineIntel\nflags\t\t: fpu", "lacks Intel PT"),
        std::pair("vendor_id\t: AuthenticAMD", "this is AuthenticAMD"),
        std::pair("CPU implementer\t: 0x41", "modprobe")}) {
    write("", {{"proc/cpuinfo", cpuinfo}});
    EXPECT_THAT([&] { plan(); }, ThrowsMessage<Refusal>(HasSubstr(cause)));
  }
}

/// Hardware that overwrites its ring with random trace.
class OverwrittenRing {
 public:
  OverwrittenRing(size_t size, const AuxRules& rules) : memory_(size), rules_(rules), ring_(page_, memory_, rules) {}

  void trace(size_t records) {
    const size_t usable = memory_.size() / rules_.record_size * rules_.record_size;
    for (size_t count = records * rules_.record_size; count != 0; --count) {
      truth.push_back(static_cast<char>(1 + random_() % 255));
      memory_[(truth.size() - 1) % usable] = truth.back();
    }
    page_.aux_head = rules_.head_wraps ? truth.size() % usable : truth.size();
  }

  std::string snapshot() {
    std::string bytes;
    for (const Bytes part : ring_.take_snapshot().parts) bytes.append(part.begin(), part.end());
    return bytes;
  }

  std::string truth;

 private:
  perf_event_mmap_page page_{};
  std::vector<u8> memory_;
  AuxRules rules_;
  AuxRing ring_;
  std::mt19937 random_{1};
};

TEST(RecorderRing, ASnapshotHasAllThatIsNewAndNothingElse) {
  constexpr size_t kSize = 4096;
  std::mt19937 random(2);
  for (const AuxRules& rules :
       {AuxRules{}, AuxRules{.head_wraps = true}, AuxRules{.head_wraps = true, .record_size = 24}}) {
    const size_t lap = kSize / rules.record_size;
    for (int run = 0; run < 20; ++run) {
      OverwrittenRing ring(kSize, rules);
      for (int turn = 0; turn < 6; ++turn) {
        const size_t records = std::array<size_t, 4>{0, lap, random() % lap, random() % (3 * lap)}[random() % 4];
        ring.trace(records);
        ASSERT_EQ(ring.snapshot(), ring.truth.substr(ring.truth.size() - std::min(records, lap) * rules.record_size))
            << "records of " << rules.record_size << ", run " << run << ", turn " << turn;
      }
    }
  }
}

TEST(RecorderRing, SwitchesAreKeptAsLongAsTheirTrace) {
  const auto slice = [](u64 number) {  // 300 bytes of trace, which the kernel announces in two parts
    ByteWriter records;
    records.begin_record(PERF_RECORD_SWITCH).put(number).end_record();
    for (const u64 end : {100, 300})
      records.begin_record(PERF_RECORD_AUX).put((number * 300 + end) % 1024).end_record();
    return records.str();
  };
  constexpr size_t kRecord = 16;
  SwitchBacklog backlog(1024);
  for (u64 number = 0; number < 50; ++number) {
    const std::string records = slice(number);
    for (size_t at = 0; at < records.size(); at += kRecord) backlog.add(bytes_of(records).subspan(at, kRecord));
  }
  // The ring still has the last 124 bytes of slice 46.
  EXPECT_EQ(backlog.take(), slice(46).erase(kRecord, kRecord) + slice(47) + slice(48) + slice(49));
  EXPECT_EQ(backlog.take(), "");
}

}  // namespace
}  // namespace ptdecode::recorder
