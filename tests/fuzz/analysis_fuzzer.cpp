// A recording in a file, through one analysis. The first byte chooses which.
#include "output/dump.h"
#include "ptdecode/annotate.h"
#include "ptdecode/calls.h"
#include "ptdecode/check.h"
#include "ptdecode/counts.h"
#include "ptdecode/diff.h"
#include "ptdecode/flow.h"
#include "ptdecode/inject.h"
#include "ptdecode/report.h"
#include "ptdecode/samples.h"
#include "ptdecode/stacks.h"
#include "tests/fuzz/analyses.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/paths.h"

namespace ptdecode::fuzz {
namespace {

using Analysis = void (*)(const Trace&);

void read_samples(const Trace& trace) {
  const TextSink sink = bounded_sink();
  for (const Sample& sample : Samples(trace, {.itrace = "ci999igl4xwpoIe", .decode = {.jobs = 1}})) {
    sink(sample.event);
    for (const u64 address : sample.call_chain) sink(trace.locate(sample.space, address).symbol);
  }
}

void read_flow(const Trace& trace) {
  const TextSink sink = bounded_sink();
  ControlFlow flow(trace, {.jobs = 1});
  for (const BlockRun& run : flow) {
    u32 instructions = 0;
    for (const BasicBlock& block : flow.blocks(run)) instructions += block.instructions;
    require(instructions == run.instructions, "a run's instructions are those of its blocks");
    sink("a run");
  }
}

constexpr Analysis kAnalyses[] = {
    [](const Trace& trace) {
      write_build_ids(trace, bounded_sink());
      script(trace, "e", {.show = {true, true, true, true, true, true, true, true}, .header = true});
    },
    [](const Trace& trace) { script(trace, "cxwpoIe", {.fields = {"+flags,+addr,+callindent,+ipc,+misc"}}); },
    [](const Trace& trace) { script(trace, "i2000igl4e", {.fields = {"+insn,+srcline,+brstacksym"}}); },
    [](const Trace& trace) { script(trace, "i2000ixwpe", {.format = ScriptOptions::Format::JsonLines}); },
    [](const Trace& trace) { write_report(trace, {.decode = {.jobs = 1}, .itrace = "i999ig"}, bounded_sink()); },
    [](const Trace& trace) { inject(trace, {.itrace = "i999il4", .decode = {.jobs = 1}}, scratch() / "injected"); },
    [](const Trace& trace) { Counts(trace, {.jobs = 1}).save(bounded_sink()); },
    [](const Trace& trace) { write_calls(measure_calls(trace, {{1}}), CallFormat::Text, true, bounded_sink()); },
    [](const Trace& trace) { write_stacks(trace, {.decode = {1}, .format = StackFormat::Pprof}, bounded_sink()); },
    [](const Trace& trace) { write_timeline(trace, {.decode = {1}}, bounded_sink()); },
    [](const Trace& trace) { write_dump(trace, DumpPart::Records, {1}, bounded_sink()); },
    [](const Trace& trace) { write_dump(trace, DumpPart::Packets, {1}, bounded_sink()); },
    [](const Trace& trace) { write_check_json(check(trace, {.jobs = 1}), bounded_sink()); },
    read_samples,
    read_flow,
    [](const Trace& trace) { write_annotation(annotate(trace, {.decode = {1}}), {}, bounded_sink()); },
    [](const Trace& trace) {
      write_difference(diff(trace, trace, {.decode = {{1}, {1}}}), {}, bounded_sink());
    },
};

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> all = recordings(17 << 10);
  for (size_t i = 0; i < all.size(); ++i) all[i].insert(0, 1, static_cast<char>(i));
  return all;
}

void test_one(Bytes input) {
  if (input.empty()) return;
  test::write_file(scratch() / "perf.data", as_text(input.subspan(1)));
  kAnalyses[input[0] % std::size(kAnalyses)](Trace::open(scratch() / "perf.data", corpus_search()));
}

}  // namespace ptdecode::fuzz
