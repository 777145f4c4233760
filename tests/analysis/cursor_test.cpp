// The cursor against what really ran, and `history` and `diff --first`, which are built on it.
#include "ptdecode/cursor.h"

#include <gmock/gmock.h>

#include <random>
#include <ranges>
#include <thread>

#include "analysis/cursor/checkpoints.h"
#include "analysis/cursor/loop_folder.h"
#include "analysis/cursor/process_image.h"
#include "ptdecode/calls.h"
#include "ptdecode/divergence.h"
#include "ptdecode/history.h"
#include "tests/sim/truth_reader.h"
#include "tests/support/crash_program.h"
#include "tests/support/recording_builder.h"
#include "tests/support/samples.h"

namespace ptdecode::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// With many seams, checkpoints and pages, and so little memory that checkpoints are dropped again.
Trace open_finely(const std::string& name) {
  Trace trace = open_case(name);
  Checkpoints::of(session_of(trace),
                  {.chunk_bytes = 720, .distance = 1500, .most_bytes = 400'000, .page_instructions = 9000});
  return trace;
}

/// All that a cursor tells at the start of a block.
struct Visit {
  explicit Visit(const Cursor& cursor) : place(cursor.place()) {
    for (const CursorFrame& frame : cursor.stack()) frames.push_back(frame.address);
  }

  bool operator==(const Visit& other) const { return key() == other.key() && frames == other.frames; }
  std::array<u64, 10> key() const {
    return {place.position,
            place.address,
            place.time,
            place.next,
            place.events,
            place.depth,
            place.block.starts,
            place.block.taken,
            static_cast<u64>(place.cpu),
            reinterpret_cast<u64>(place.function.data())};
  }

  CursorPlace place;
  std::vector<u64> frames;
};

std::vector<Visit> visit_forward(Cursor& cursor, i64 thread, Stride stride = Stride::Block) {
  std::vector<Visit> visits;
  for (bool more = cursor.seek(thread, 0); more; more = cursor.forward(stride)) visits.emplace_back(cursor);
  return visits;
}

/// The cursor must be at the last of them.
void expect_reverse(Cursor& cursor, const std::vector<Visit>& visits, Stride stride = Stride::Block) {
  for (size_t index = visits.size(); index-- != 0;) {
    ASSERT_TRUE(Visit(cursor) == visits[index]) << "at " << visits[index].place.position;
    ASSERT_EQ(cursor.back(stride), index != 0);
  }
}

void expect_truth(const sim::Truth& truth, const sim::TrueThread& thread, const std::vector<Visit>& visits,
                  bool has_stacks) {
  const std::vector<sim::TrueInstruction>& ran = thread.instructions;
  size_t index = 0;
  if (truth.format == "intel_bts") {  // it starts with the target of the first branch, and ends with the last
    index = thread.branches.front().instructions;
  } else {
    ASSERT_EQ(visits.back().place.position + visits.back().place.block.instructions, ran.size());
  }
  for (const Visit& visit : visits) {
    const BasicBlock& block = visit.place.block;
    if (has_stacks) {
      ASSERT_TRUE(std::ranges::equal(std::span(visit.frames).subspan(1), truth.return_addresses(ran[index].stack)))
          << index;
    }
    for (u64 starts = block.starts; starts != 0; starts &= starts - 1) {
      if (ran.at(index++).address != block.address + std::countr_zero(starts)) FAIL() << "instruction " << index - 1;
    }
    if (index == ran.size() || ran[index].after_gap == ((visit.place.events & CursorPlace::kGap) != 0)) continue;
    if (truth.format == "cs_etm" && !ran[index].after_gap) continue;  // a buffer can wrap with no instruction lost
    FAIL() << (ran[index].after_gap ? "no gap" : "a gap") << " before instruction " << index;
  }
}

class CursorOnCase : public testing::TestWithParam<std::string> {};

TEST_P(CursorOnCase, GoesForwardAsItRanAndBackInReverse) {
  const sim::Truth truth = sim::load_truth(GetParam());
  const Trace trace = open_finely(GetParam());
  Cursor cursor(trace, {{.jobs = 2}});
  const bool has_stacks = GetParam().ends_with("-raytrace") || GetParam() == "pt-cyc-thresh";
  for (const sim::TrueThread& thread : truth.threads) {
    SCOPED_TRACE(testing::Message() << "thread " << thread.tid);
    if (thread.instructions.empty()) continue;
    const std::vector<Visit> visits = visit_forward(cursor, thread_key({.tid = thread.tid}, thread.idle_cpu));
    ASSERT_FALSE(visits.empty());
    expect_truth(truth, thread, visits, has_stacks && thread.tid == thread.pid);
    expect_reverse(cursor, visits);
  }
  EXPECT_GT(Checkpoints::of(session_of(trace))->count(), 5U);
}

INSTANTIATE_TEST_SUITE_P(Corpus, CursorOnCase,
                         testing::Values("pt-raytrace", "bts-raytrace", "etm4-raytrace", "pt-cyc-thresh", "pt-thread",
                                         "pt-stacks-coroutines", "pt-stacks-signals", "pt-overflow", "pt-lost",
                                         "pt-snapshot", "pt-kernel-kaslr", "etm4-overflow", "etm4-a32"),
                         [](const auto& info) { return test_name(info.param); });

TEST(Cursor, StepsByInstructionAndByCall) {
  const Trace trace = open_finely("pt-stacks-exceptions");
  const std::vector<sim::TrueInstruction> ran = sim::load_truth("pt-stacks-exceptions").threads.at(0).instructions;
  Cursor cursor(trace);
  EXPECT_FALSE(cursor.forward() || cursor.back());
  const CursorThread thread = cursor.threads().at(0);
  ASSERT_EQ(thread.instructions, ran.size());
  EXPECT_FALSE(cursor.seek(thread.id, thread.instructions) || cursor.seek(thread.id + 1, 0));

  ASSERT_TRUE(cursor.seek(thread.id, thread.instructions - 30000));
  while (cursor.forward()) ASSERT_EQ(cursor.place().address, ran[cursor.place().position].address);
  EXPECT_EQ(cursor.place().position, ran.size() - 1);
  for (size_t back = 2; back < 30000 && cursor.back(); ++back)
    ASSERT_EQ(cursor.place().address, ran[ran.size() - back].address);

  const std::vector<Visit> calls = visit_forward(cursor, thread.id, Stride::Call);
  auto call = calls.begin();
  for (size_t index = 1; index < ran.size(); ++index) {
    if (ran[index].stack == ran[index - 1].stack) continue;
    while (call != calls.end() && call->place.position < index) ++call;
    ASSERT_TRUE(call != calls.end() && call->place.position == index) << index;
  }
  EXPECT_LT(calls.size(), visit_forward(cursor, thread.id).size() / 3);
  ASSERT_TRUE(cursor.seek(thread.id, calls.back().place.position));
  expect_reverse(cursor, calls, Stride::Call);
}

TEST(Cursor, SeeksAnywhereFromSeveralThreadsAtOnce) {
  const Trace trace = open_finely("pt-stacks-migrate");
  const i64 thread = sim::load_truth("pt-stacks-migrate").threads.at(0).tid;
  const Trace other = open_finely("pt-stacks-migrate");
  Cursor in_order(other);
  const std::vector<Visit> visits = visit_forward(in_order, thread);
  const auto jump = [&](unsigned seed) {
    Cursor cursor(trace);
    std::mt19937 random(seed);
    for (int round = 0; round < 15; ++round) {
      const Visit& wanted = visits[random() % visits.size()];
      ASSERT_TRUE(cursor.seek(thread, wanted.place.position));
      EXPECT_EQ(Visit(cursor).frames, wanted.frames);
      EXPECT_EQ(cursor.place().time, wanted.place.time);
      const auto later =
          std::ranges::upper_bound(visits, wanted.place.time, {}, [](const Visit& visit) { return visit.place.time; });
      ASSERT_TRUE(cursor.seek_time(thread, wanted.place.time));
      EXPECT_EQ(cursor.place().position + 1, later[-1].place.position + later[-1].place.block.instructions);
    }
    EXPECT_FALSE(cursor.seek_time(thread, 1));
  };
  std::thread second(jump, 2);
  jump(1);
  second.join();
}

TEST(Cursor, FindsACallByItsId) {
  const Trace trace = open_case("pt-service");
  const CallExtent call = find_call(trace, "handle_request#700");
  Cursor cursor(trace);
  ASSERT_TRUE(cursor.seek(call.thread, call.first));
  EXPECT_EQ(cursor.place().function, call.function);
  EXPECT_EQ(cursor.stack().front().entry, cursor.place().address);
  const u32 depth = cursor.place().depth;
  while (cursor.forward(Stride::Call) && cursor.place().depth >= depth) continue;
  EXPECT_EQ(cursor.place().position, call.first + call.instructions);
}

TEST(Cursor, DecodesOnlyTheEndsOfThreads) {
  for (const char* name : {"pt-16k-mtc", "pt-cyc-thresh", "pt-thread-tsc", "bts-thread", "etm4-thread"}) {
    SCOPED_TRACE(name);
    Cursor whole(open_case(name));
    Cursor tail(open_finely(name), {.tail_bytes = 1});
    ASSERT_EQ(tail.threads().size(), whole.threads().size());
    u64 left_out = 0;
    for (size_t index = 0; index < whole.threads().size(); ++index) {
      const CursorThread& all = whole.threads()[index];
      const CursorThread& part = tail.threads()[index];
      EXPECT_EQ(part.end, all.end);
      EXPECT_TRUE(!part.whole || part.instructions == all.instructions);
      left_out += all.instructions - part.instructions;
      ASSERT_TRUE(whole.seek(all.id, all.instructions - 1) && tail.seek(all.id, part.instructions - 1));
      do {
        ASSERT_EQ(tail.place().address, whole.place().address);
      } while (tail.back() && whole.back());
    }
    EXPECT_GT(left_out, 50000U);
  }
}

TEST(Cursor, IsNotSpoiltByACancellation) {
  const Trace trace = open_finely("pt-raytrace");
  std::atomic<bool> cancel = false;
  Cursor cursor(trace,
                {{.cancel = &cancel, .progress = [&](u64 done, u64 total) { cancel = cancel || done > total / 2; }}});
  EXPECT_TRUE(cursor.threads().empty());
  EXPECT_EQ(Cursor(trace).threads().at(0).instructions, sim::load_truth("pt-raytrace").instructions);
}

std::string unfolded(const LoopFolder& folder, const LoopFolder::Items& items) {
  std::string text;
  for (const LoopFolder::Item& item : items) {
    const std::string once =
        item.is_loop() ? unfolded(folder, folder.body(item)) : std::string(1, static_cast<char>(item.id));
    for (u64 round = 0; round < item.count; ++round) text += once;
  }
  return text;
}

TEST(LoopFolder, NestsLoopsAndLosesNothing) {
  LoopFolder nested;
  for (const char letter : std::string("abbbcabbbcabbbcd")) nested.push(letter);
  ASSERT_EQ(nested.items().size(), 2U);
  EXPECT_EQ(nested.items()[0].count, 3U);
  EXPECT_EQ(nested.body(nested.items()[0]).at(1).count, 3U);

  std::mt19937 random(1);
  LoopFolder folder;
  std::string text;
  while (text.size() < 3000) folder.push(text.append(1, static_cast<char>('a' + random() % 3)).back());
  EXPECT_EQ(unfolded(folder, folder.items()), text);
}

CrashProgram& program() {
  static CrashProgram shared;
  return shared;
}

std::string history_of(const Trace& trace, const HistoryOptions& options = {}) {
  std::string text;
  write_history(trace, options, [&](std::string_view piece) { text += piece; });
  return text;
}

TEST(History, ExplainsAnOverwrittenReturnAddress) {
  CrashProgram arm(CrashProgram::Machine::Arm);
  for (const char* settings : {"", "format=bts", "per_thread tsc=0 mtc=0", "interrupt=30"}) {
    const std::string text = history_of(program().open("overrun", settings));
    SCOPED_TRACE(text);
    EXPECT_THAT(text, ContainsRegex("299 x this loop:\n.*4 x \\| fill +crash_library.c:2 +for \\(int i = 0"));
    EXPECT_THAT(text, ContainsRegex("\n +8 x fill "));
    EXPECT_THAT(text, ContainsRegex("#0 +parse [^\n]*\n +#1 +serve [^\n]*\n +#2 +main "));
    EXPECT_THAT(text, HasSubstr("returned to 0x4141414140, but was called from serve (" +
                                CrashProgram::line_with("return parse(")));
    EXPECT_THAT(text, HasSubstr("!! It jumped to unmapped memory, at 0x4141414140.\n!! A fatal signal"));
    EXPECT_LT(split_lines(text).size(), 100U);
  }
  EXPECT_THAT(history_of(arm.open("null", "format=etm4 system_wide")),
              HasSubstr("!! A fatal signal: it was stopped at fill (crash_library.c:2)"));
}

TEST(History, TellsHowEachThreadEnded) {
  const std::string fault = history_of(program().open("null"));
  EXPECT_THAT(fault,
              ContainsRegex("#[0-9] +help .*It exited.\n.*#0 +fill .*stopped at fill \\(crash_library.c:2\\) on `mov"));
  EXPECT_THAT(history_of(program().open("abort")), HasSubstr("A fatal signal, which it raised itself"));
  EXPECT_THAT(history_of(program().open("fine"), {.lines = 2000}), Not(HasSubstr("!!")));
}

TEST(History, FindsNoFaultInSoundPrograms) {
  for (const char* name : {"pt-stacks", "bts-stacks", "etm4-stacks", "pt-i386", "pt-kernel", "pt-snapshot", "pt-lost",
                           "pt-filter", "pt-256cpu"}) {
    const std::string text = history_of(open_case(name));
    EXPECT_THAT(text, Not(HasSubstr("!!"))) << name;
    EXPECT_LT(split_lines(text).size(), 100U) << name;
  }
  for (const char* name : {"pt-stacks", "etm4-stacks", "pt-i386"}) {
    Cursor cursor(open_case(name));
    for (bool more = cursor.seek(cursor.threads()[0].id, 0); more; more = cursor.forward(Stride::Block)) {
      ASSERT_EQ(cursor.place().events & CursorPlace::kUnmatchedReturn, 0) << name << ": " << cursor.place().function;
    }
  }
}

TEST(History, LooksBackFromACallOrATime) {
  const Trace trace = program().open("null", "cyc");
  const CallExtent call = find_call(trace, "serve#20");
  const std::string text = history_of(trace, {.decode = {.call = call}});
  EXPECT_THAT(text, ContainsRegex("(19|20) x this loop:.*#0 +serve [^\n]*\n +#1 +main "));
  EXPECT_THAT(text, HasSubstr(fmt::format("after {} instructions", call.first + call.instructions)));
  EXPECT_THAT(history_of(trace, {.filter = {.tids = {call.tid}}, .time = call.times.last}),
              ContainsRegex("is here at.*(19|20) x this loop"));
  EXPECT_THROW(history_of(trace, {.time = 1}), CannotAnswer);
  EXPECT_THROW(history_of(trace, {.filter = {.tids = {1}}}), CannotAnswer);
  EXPECT_THROW(history_of(open_case("pt-thread"), {.time = 1}), CannotAnswer);
}

TEST(Cursor, RoughTimesAreCloseAndChangeNoInstruction) {
  Cursor exact(open_finely("pt-cyc"), {.tail_bytes = 4000});
  Cursor rough(open_finely("pt-cyc"), {.tail_bytes = 4000, .rough_times = true});
  const CursorThread thread = exact.threads().at(0);
  ASSERT_FALSE(thread.whole);
  ASSERT_TRUE(exact.seek(thread.id, thread.instructions - 1));
  ASSERT_TRUE(rough.seek(thread.id, rough.threads().at(0).instructions - 1));
  EXPECT_NEAR(static_cast<i64>(rough.place().time - exact.place().time), 0, 20);
  do {
    ASSERT_EQ(rough.place().address, exact.place().address);
  } while (rough.back() && exact.back());
}

TEST(ProcessImage, HasTheProgramOfTheLastExec) {
  RecordingBuilder recording;
  recording.intel_pt().thread(7).at(10).comm("launcher").mmap(0x1000, 0x1000, "/bin/launcher");
  recording.at(20).exec("service").mmap(0x401000, 0x1000, "/opt/demo/service", 0x1000);
  const std::string file = recording.file();
  const Trace trace =
      Trace::from_memory(std::as_bytes(std::span(file)), {.symfs = PTDECODE_SOURCE "/testdata/demo/symfs"});
  const Session& session = session_of(trace);
  const ProcessImage image(session,
                           AddressSpace{session.timeline().scope(7, 7, session.data().record_count()).task.space});
  ASSERT_NE(image.program(), nullptr);
  EXPECT_EQ(image.program()->binary->name(), "/opt/demo/service");
}

std::pair<Comparison, std::string> compare(const Trace& before, const Trace& after,
                                           const DivergenceOptions& options = {}) {
  std::string text;
  const Comparison outcome = write_divergence(before, after, options, [&](std::string_view piece) { text += piece; });
  return {outcome, text};
}

TEST(Divergence, IsNotMadeByInterruptsSchedulingOrAddresses) {
  const auto expect_same = [](const Trace& before, const Trace& after) {
    const auto [outcome, text] = compare(before, after);
    EXPECT_EQ(outcome, Comparison::Same) << text;
    return text;
  };
  EXPECT_THAT(expect_same(program().open("fine", "seed=1"), program().open("fine", "seed=2 interrupt=200 cpus=1 cyc")),
              HasSubstr("of 2 threads are alike"));
  expect_same(program().open("fine", "seed=1 format=bts"), program().open("fine", "seed=2 format=bts"));
  // The cases of the corpus have different seeds.
  EXPECT_THAT(expect_same(open_case("pt-stacks"), open_case("pt-stacks-migrate")),
              HasSubstr(fmt::format("all {} ", sim::load_truth("pt-stacks").instructions)));
  expect_same(open_case("pt-multi"), open_case("pt-kernel"));  // forks and execs; the latter has the kernel too
  expect_same(open_case("etm4-cpu"), open_case("etm4-cpu-task"));
}

TEST(Divergence, NamesTheLineTheCallAndWhatEachRunDid) {
  const Trace before = program().open("fine", "seed=1");
  const Trace after = program().open("overrun", "seed=2");
  const auto [outcome, text] = compare(before, after, {.function = "fill"});
  EXPECT_EQ(outcome, Comparison::Diverged);
  EXPECT_THAT(text, ContainsRegex("#0 +fill +crash_library.c:2[^\n]*\n +#1 +parse [^\n]*\n +#2 +serve "));
  EXPECT_THAT(text, ContainsRegex("The old run [^\n]* did not branch, and went on to:\n +fill +crash_library.c:3 .*The "
                                  "new run [^\n]* branched to:"));

  const Trace late = program().open("late", "seed=3");
  EXPECT_THAT(compare(before, late, {.function = "serve"}).second,
              ContainsRegex("#0 +serve +" + CrashProgram::line_with("LATE") + ".*call serve#200.*call serve#200"));
  EXPECT_THAT(compare(before, late, {.function = "serve", .json = true}).second, HasSubstr(R"("call":"serve#200")"));
  EXPECT_EQ(compare(before, late, {.filter = {.dsos = {"libcrash.so"}}}).first, Comparison::Same);
  EXPECT_EQ(compare(before, late, {.function = "checksum"}).first, Comparison::Same);
  EXPECT_THROW(compare(before, late, {.function = "serf"}), CannotAnswer);
}

TEST(Divergence, SaysWhatItCouldNotCompare) {
  const auto [outcome, text] = compare(open_case("pt-cpu"), open_case("pt-overflow"));
  EXPECT_EQ(outcome, Comparison::Undecided);
  EXPECT_THAT(text, ContainsRegex("The new run [^\n]* has a gap in its trace"));
}

}  // namespace
}  // namespace ptdecode::test
