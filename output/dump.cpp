#include "output/dump.h"

#include <fmt/core.h>

#include <deque>

#include "decoder/flow/flow_text.h"
#include "output/output_file.h"
#include "session/phrases.h"
#include "session/pipeline/flow_cursor.h"

namespace ptdecode {
namespace {

constexpr size_t kLinesBeforeError = 256;

/// Gathers lines into pieces that are worth a write.
class Lines {
 public:
  explicit Lines(const TextSink& sink) : sink_(sink) {}

  void add(const std::string& line) {
    text_ += line;
    text_ += '\n';
    if (text_.size() > 1 << 16) flush();
  }

  void flush() {
    sink_(text_);
    text_.clear();
  }

 private:
  const TextSink& sink_;
  std::string text_;
};

std::string type_name(u32 type) {
  static constexpr const char* kNames[] = {"",
                                           "MMAP",
                                           "LOST",
                                           "COMM",
                                           "EXIT",
                                           "THROTTLE",
                                           "UNTHROTTLE",
                                           "FORK",
                                           "READ",
                                           "SAMPLE",
                                           "MMAP2",
                                           "AUX",
                                           "ITRACE_START",
                                           "LOST_SAMPLES",
                                           "SWITCH",
                                           "SWITCH_CPU_WIDE",
                                           "NAMESPACES",
                                           "KSYMBOL",
                                           "BPF_EVENT",
                                           "CGROUP",
                                           "TEXT_POKE",
                                           "AUX_OUTPUT_HW_ID",
                                           "CALLCHAIN_DEFERRED"};
  return type != 0 && type < std::size(kNames) ? kNames[type] : fmt::format("type {}", type);
}

std::string describe(const Record& record) {
  return fmt::format("{:#x} {} misc {:#x}, {} bytes, cpu {} task {}/{} time {}", record.file_offset,
                     type_name(record.type), record.misc, record.body.size() + sizeof(perf_event_header), record.cpu,
                     record.pid, record.tid, record.time);
}

void dump_records(const PerfData& data, Lines& lines) {
  for (size_t number = 0; number < data.record_count(); ++number) {
    if (data.record_type(number) != 0) lines.add(describe(data.record(number)));  // 0 is a time mark of our own
  }
}

void dump_index(const PerfData& data, Lines& lines) {
  const AuxIndex& found = data.aux_index();
  const std::optional<AuxIndex>& stored = data.stored_aux_index();
  lines.add(fmt::format("AUX index: {} records; {}", found.entries().size(),
                        stored ? fmt::format("the file lists {}", stored->entries().size()) : "the file lists none"));
  std::map<u64, const AuxBuffer*> buffers;
  for (const AuxBuffer& buffer : data.aux_buffers()) buffers.emplace(buffer.file_offset, &buffer);
  for (const AuxIndex::Entry entry : found.entries()) {
    std::string text = "no trace";
    if (const auto buffer = buffers.find(entry.offset + entry.size); buffer != buffers.end()) {
      text = fmt::format("queue {}, {} bytes", buffer->second->queue, buffer->second->size);
    }
    lines.add(
        fmt::format("  {:#x} {}{}", entry.offset, text, stored && !stored->contains(entry) ? ", not listed" : ""));
  }
  if (!stored) return;
  for (const AuxIndex::Entry entry : stored->entries()) {
    if (!found.contains(entry)) lines.add(fmt::format("  {:#x} listed, but not there", entry.offset));
  }
}

void dump_queues(const PerfData& data, Lines& lines) {
  std::map<u32, std::vector<const AuxBuffer*>> queues;
  for (const AuxBuffer& buffer : data.aux_buffers()) queues[buffer.queue].push_back(&buffer);
  for (const auto& [queue, buffers] : queues) {
    lines.add(
        fmt::format("queue {}: cpu {} tid {}, {} buffers", queue, buffers[0]->cpu, buffers[0]->tid, buffers.size()));
    for (const AuxBuffer* buffer : buffers) {
      lines.add(fmt::format("  {:#x} {} bytes, ring offset {:#x}, reference {:#x}", buffer->file_offset, buffer->size,
                            buffer->offset, buffer->reference));
    }
  }
}

std::string describe(const Step& step, Blocks blocks, const TraceTraits& traits) {
  const u64 ns = traits.timed && step.time != 0 ? traits.conversion.to_ns(step.time) : 0;
  const std::string prefix = fmt::format("q{} {} ", step.queue, seconds_text(ns));
  if (step.kind == Step::Kind::Mark) return prefix + describe(*step.mark, **step.flow);
  std::string text;
  for (const Edge edge : std::span(step.stretch.begin, step.stretch.end)) {
    text += (text.empty() ? "" : "\n") + prefix + describe(edge, blocks, *step.stretch.layout);
  }
  return text;
}

void dump_flow(Session& session, FlowOptions options, bool only_errors, Lines& lines) {
  options.needs_history = false;
  FlowCursor cursor(session, options);
  std::deque<std::string> held;
  while (const Step* step = cursor.next()) {
    if (step->kind == Step::Kind::Record) {
      held.push_back(describe(session.data().record(step->record)));
    } else if (step->kind == Step::Kind::Mark || step->stretch.begin != step->stretch.end) {
      held.push_back(describe(*step, session.blocks().blocks(), cursor.traits()));
    }
    const bool shown = !only_errors || (step->kind == Step::Kind::Mark && step->mark->kind == MarkKind::Error);
    for (; held.size() > (shown ? 0 : kLinesBeforeError); held.pop_front()) {
      if (shown) lines.add(held.front());
    }
  }
}

}  // namespace

void write_dump(const Trace& trace, DumpPart part, const DecodeOptions& decode, const TextSink& sink) {
  Session& session = session_of(trace);
  Lines lines(sink);
  if (part == DumpPart::Records) dump_records(session.data(), lines);
  if (part == DumpPart::Index) dump_index(session.data(), lines);
  if (part == DumpPart::Queues) dump_queues(session.data(), lines);
  if (part == DumpPart::Packets && session.format() != nullptr) session.format()->dump_packets(sink);
  if (part == DumpPart::Flow) dump_flow(session, {decode}, false, lines);
  lines.flush();
}

void write_debug_log(const Trace& trace, std::string_view itrace, const DecodeOptions& decode, const TextSink& sink) {
  FlowOptions options{decode, {parse_itrace(itrace)}};
  if (!options.queues.itrace.log) return;
  const SubFlags flags = options.queues.itrace.log_flags;
  options.record_types = flags.removed('a') ? 0 : ~u64{1};

  std::optional<OutputFile> file;
  if (!flags.added('o')) file.emplace("intel_pt.log");
  const TextSink log = [&](std::string_view text) { file ? file->write(text) : sink(text); };
  if (!flags.added('e')) write_dump(trace, DumpPart::Packets, decode, log);
  Lines lines(log);
  dump_flow(session_of(trace), options, flags.added('e'), lines);
  lines.flush();
  if (file) file->commit();
}

}  // namespace ptdecode
