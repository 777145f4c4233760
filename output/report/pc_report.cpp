// The report of a debug probe's samples.
#include <fmt/core.h>

#include "output/report/pc_samples.h"
#include "output/report/writers.h"
#include "session/text_file.h"

namespace ptdecode::report {
namespace {

struct View {
  const char* title;
  Plan plan;
};

std::vector<View> views_of(const ReportLayout& layout) {
  const auto view = [&](const char* title, std::vector<std::string> sort) {
    ReportLayout own = layout;
    own.sort = std::move(sort);
    own.show_samples = true;
    return View{title, Plan(own, false)};
  };
  if (!layout.sort.empty()) {
    const View chosen = view("", layout.sort);
    for (const Field field : {Field::Comm, Field::Thread, Field::Process, Field::Cpu}) {
      if (chosen.plan.has(field) || sorts_by_operation(layout.sort))
        throw BadOption("PC samples can be sorted by dso, sym, srcline and address");
    }
    return {chosen};
  }
  const View finest = view(", by address", {"address", "srcline", "sym"});
  if (!finest.plan.is_text()) return {finest};
  return {view(", by function", {"sym"}), view(", by source line", {"srcline", "sym"}), finest};
}

Place place_in(const Binary& binary, const std::vector<CodeSegment>& code, u64 address) {
  for (const CodeSegment& segment : code) {
    if (address - segment.address >= segment.size) continue;
    const u64 offset = address - segment.address + segment.offset;
    const Function function = binary.function(offset);
    return {.binary = &binary,
            .symbol = {function.start, function.end, function.name},
            .offset = offset,
            .address = address,
            .named_by_address = true};
  }
  return {.offset = address, .address = address};
}

}  // namespace
}  // namespace ptdecode::report

std::vector<std::string> ptdecode::write_pc_report(const std::string& samples_path, const std::string& binary_path,
                                                   const ReportLayout& layout, const TextSink& sink) {
  using namespace report;
  const std::vector<View> views = views_of(layout);
  const std::unique_ptr<Binary> binary = open_binary(binary_path);
  const bool x86 = binary->isa() == Isa::X64 || binary->isa() == Isa::X32;
  const bool arm32 = binary->isa() == Isa::A32 || binary->isa() == Isa::T32;
  const std::string name = samples_path == "-" ? "standard input" : samples_path;
  const std::string bytes = read_to_end(samples_path);
  PcSamples samples = is_gmon(bytes) ? parse_gmon(bytes, name, x86 ? 1 : 2) : parse_pc_text(bytes, name);

  const std::vector<CodeSegment> code = binary->code_segments();
  Tally tally;
  const Tally::Path root = tally.start({});
  u64 total = 0;
  u64 outside = 0;
  for (const auto& [address, count] : samples.counts) {
    const Place place = place_in(*binary, code, arm32 ? address & ~u64{1} : address);  // without the Thumb bit
    tally[tally.extend(root, place)] += {count, count};
    total += count;
    if (place.binary == nullptr) outside += count;
  }
  if (total == 0) samples.warnings.push_back("there are no samples to report in " + name);
  if (outside != 0) {
    samples.warnings.push_back(fmt::format("{} of {} samples are outside the code of {}{}", outside, total, binary_path,
                                           outside == total ? "; addresses must be in hex, and as it is linked" : ""));
  }

  for (const auto& [title, plan] : views) {
    TableBuilder builder(plan);
    builder.add(tally, 0, {});
    Table table = builder.finish();
    table.event = "pc-samples";
    if (!plan.is_text()) {
      write_records(plan, {&table, 1}, sink);
    } else if (total != 0) {
      if (!layout.quiet) sink(fmt::format("# Samples: {} of the program counter{}\n#\n", total, title));
      write_text(plan, table, {}, sink);
    }
  }
  return std::move(samples.warnings);
}
