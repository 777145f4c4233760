#include "output/script/json_printer.h"

#include <utility>

#include "analysis/common/call_chain.h"
#include "analysis/common/operations.h"
#include "output/script/branch_stack_text.h"
#include "output/script/disassembler.h"
#include "output/script/event_text.h"
#include "output/text/escape.h"

namespace ptdecode::script {
namespace {

/// A string, because JavaScript and jq round numbers of more than 53 bits.
void put_hex(TextBuffer& out, std::string_view key, u64 value) {
  out.put(key);
  out.put('"');
  out.hex(value);
  out.put('"');
}

void put_number(TextBuffer& out, std::string_view key, u64 value) {
  out.put(key);
  out.decimal(value);
}

void put_string(TextBuffer& out, std::string_view key, std::string_view value) {
  out.put(key);
  out.put(json_string(value));
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(" \n") + 1);
}

void put_instruction(TextBuffer& out, const Style& style, const InstructionAt& instruction) {
  if (instruction.bytes.empty()) return;
  if (style.has(Field::Insn)) put_string(out, ",\"insn\":", hex_bytes(instruction.bytes));
  if (style.has(Field::Disasm)) {
    put_string(out, ",\"disasm\":", disassemble(instruction.bytes, instruction.isa, instruction.address));
  }
}

void put_operation_events(TextBuffer& out, u64 events) {
  put_hex(out, ",\"event_bits\":", events);
  out.put(",\"events\":[");
  std::string_view before;
  for (const std::string& name : event_names(events)) put_string(out, std::exchange(before, ","), name);
  out.put(']');
}

}  // namespace

void JsonPrinter::print(TextBuffer& out, const Batch& batch, const RawSample& sample) {
  if (sample.kind == SampleKind::Error) {
    out.put("{\"type\":\"error\"");
    put_context(out, sample.task, sample.cpu, sample.time);
    put_number(out, ",\"code\":", sample.payload);
    put_string(out, ",\"message\":", describe(static_cast<ErrorCode>(sample.payload)));
    put_number(out, ",\"file_offset\":", sample.addr);
    out.put(",\"ip\":");
    put_place(out, sample.task, sample.ip);
  } else if (sample.kind == SampleKind::Sideband) {
    put_sideband(out, sample.payload);
  } else {
    put_sample(out, batch, sample, *plan_.style_of(sample));
  }
  out.put("}\n");
}

void JsonPrinter::put_context(TextBuffer& out, const Task& task, i32 cpu, u64 time) {
  const u64 ids = u64{static_cast<u32>(task.pid)} << 32 | static_cast<u32>(task.tid);
  out.put(cache_.get(reinterpret_cast<uintptr_t>(task.comm), ids, kThread, [&](TextBuffer& text) {
    if (task.comm != nullptr) put_string(text, ",\"comm\":", task.comm);
    text.format(",\"pid\":{},\"tid\":{}", task.pid, task.tid);
  }));
  if (task.machine != kHost) {
    out.format(",\"machine_pid\":{}", plan_.session.timeline().machine_pid(task));
    if (task.vcpu >= 0) put_number(out, ",\"vcpu\":", task.vcpu);
  }
  if (cpu >= 0) put_number(out, ",\"cpu\":", cpu);
  if (time != 0) put_number(out, ",\"time\":", time);
}

void JsonPrinter::put_place(TextBuffer& out, const Task& task, u64 address) {
  out.put(cache_.get(task.space, address, kPlace, [&](TextBuffer& text) {
    const Location& location = code_.symbolizer().resolve(task, address);
    put_hex(text, "{\"address\":", address);
    if (const Binary* binary = location.binary()) {
      put_string(text, ",\"dso\":", binary->name());
      put_hex(text, ",\"offset\":", location.offset);
      if (location.symbol) {
        put_string(text, ",\"sym\":", location.symbol.name);
        put_number(text, ",\"symoff\":", location.symbol_offset());
      }
      const auto lines =
          plan_.all_fields.has(Field::Srcline) ? binary->lines(location.offset) : std::vector<SourceLine>();
      if (!lines.empty() && !lines[0].file.empty()) {
        put_string(text, ",\"file\":", lines[0].file);
        put_number(text, ",\"line\":", lines[0].line);
      }
    }
    text.put('}');
  }));
}

void JsonPrinter::put_sample(TextBuffer& out, const Batch& batch, const RawSample& sample, const Style& style) {
  out.put(cache_.get(0, style.index, kEvent, [&](TextBuffer& text) {
    put_string(text, "{\"type\":\"sample\",\"event\":", style.event->name);
  }));
  put_context(out, sample.task, sample.cpu, sample.time);
  put_number(out, ",\"period\":", sample.period);
  if (sample.flags != 0) {
    out.put(cache_.get(0, sample.flags, kFlags,
                       [&](TextBuffer& text) { put_string(text, ",\"flags\":", flag_letters(sample.flags)); }));
  }
  out.put(",\"ip\":");
  put_place(out, sample.task, sample.ip);
  if (has_operation(sample.kind)) {
    put_operation(out, sample, operation_of(batch, sample));
  } else if (style.event->attr.sample_type & PERF_SAMPLE_ADDR) {
    out.put(",\"addr\":");
    put_place(out, sample.task, sample.addr);
  }
  if (style.event->attr.type == kSynthType) {
    scratch_.clear();
    put_synth(scratch_, batch, sample, plan_.traits);
    if (sample.kind != SampleKind::Event) put_hex(out, ",\"payload\":", sample.payload);
    put_string(out, ",\"text\":", trimmed(scratch_.view()));
  }
  if (style.has({Field::Insn, Field::Disasm})) {
    const u32 isa = sample.length != 0 ? 1 + static_cast<u8>(sample.isa) : 0;
    out.put(cache_.get(sample.task.space, sample.ip, isa << 4 | kInstruction,
                       [&](TextBuffer& text) { put_instruction(text, style, code_.instruction(sample)); }));
  }
  if (style.has(Field::Ipc) && sample.ipc_cycles != 0) {
    put_number(out, ",\"instructions\":", sample.ipc_instructions);
    put_number(out, ",\"cycles\":", sample.ipc_cycles);
  }
  if (style.has(Field::Callindent) && style.is_branch) put_number(out, ",\"depth\":", sample.depth);
  put_stacks(out, batch, sample, style);
}

void JsonPrinter::put_operation(TextBuffer& out, const RawSample& sample, const Operation& operation) {
  if (sample.addr != 0 && code_.symbolizer().locate(sample.task, sample.addr).mapping != nullptr) {
    out.put(",\"addr\":");
    put_place(out, sample.task, sample.addr);
  } else if (sample.addr != 0) {  // most data addresses, which would only crowd the cache
    put_hex(out, ",\"addr\":{\"address\":", sample.addr);
    out.put('}');
  }

  out.put(",\"operation\":{\"kind\":\"");
  out.put(name_of(operation.kind));
  out.put('"');
  const auto number = [&](Operation::Part part, std::string_view key, u64 value) {
    if (operation.has(part)) put_number(out, key, value);
  };
  const auto hex = [&](Operation::Part part, std::string_view key, u64 value) {
    if (operation.has(part)) put_hex(out, key, value);
  };
  number(Operation::kKind, ",\"subclass\":", operation.subclass);
  put_number(out, ",\"exception_level\":", operation.exception_level);
  out.put(operation.non_secure ? ",\"non_secure\":true" : ",\"non_secure\":false");
  if (operation.has(Operation::kEvents)) {
    out.put(cache_.get(0, operation.events, kOperationEvents,
                       [&](TextBuffer& text) { put_operation_events(text, operation.events); }));
  }
  number(Operation::kTotalLatency, ",\"total_latency\":", operation.total_latency);
  number(Operation::kIssueLatency, ",\"issue_latency\":", operation.issue_latency);
  number(Operation::kTranslationLatency, ",\"translation_latency\":", operation.translation_latency);
  hex(Operation::kTarget, ",\"target\":", operation.target);
  hex(Operation::kPreviousTarget, ",\"previous_target\":", operation.previous_target);
  hex(Operation::kDataAddress, ",\"data_address\":", operation.data_address);
  number(Operation::kDataAddress, ",\"tag\":", operation.tag);
  hex(Operation::kPhysicalAddress, ",\"physical_address\":", operation.physical_address);
  if (operation.source != Operation::Source::Unknown) {
    out.put(",\"source\":\"");
    out.put(name_of(operation.source));
    out.put('"');
  }
  number(Operation::kSourceCode, ",\"source_code\":", operation.source_code);
  if (operation.has_context()) put_number(out, ",\"context\":", operation.context);
  hex(Operation::kTimestamp, ",\"timestamp\":", operation.timestamp);
  out.put('}');
}

void JsonPrinter::put_stacks(TextBuffer& out, const Batch& batch, const RawSample& sample, const Style& style) {
  if (style.shows_chain) {
    collect_frames(batch, sample, style.event->attr, plan_.most_frames, frames_);
    out.put(",\"callchain\":[");
    for (const u64& address : frames_) {
      if (&address != frames_.data()) out.put(',');
      put_place(out, sample.task, address);
    }
    out.put(']');
  }
  if (sample.branches.size == 0) return;
  std::string_view before = ",\"brstack\":[{\"from\":";
  for (const BranchEntry& entry : batch.branches_of(sample)) {
    const BranchFlags flags(entry.flags);
    put_hex(out, std::exchange(before, ",{\"from\":"), entry.from);
    put_hex(out, ",\"to\":", entry.to);
    if (flags.mispredicted()) out.put(",\"mispredicted\":true");
    if (flags.not_taken()) out.put(",\"not_taken\":true");
    if (flags.cycles() != 0) put_number(out, ",\"cycles\":", flags.cycles());
    out.put('}');
  }
  out.put(']');
}

void JsonPrinter::put_sideband(TextBuffer& out, size_t number) {
  const Record record = plan_.session.data().record(number);
  const Task subject = subject_of(plan_.session, number);
  scratch_.clear();
  put_record(scratch_, record, code_.symbolizer(), subject);
  out.put("{\"type\":\"record\"");
  put_context(out, subject, record.cpu, record.time);
  put_number(out, ",\"record_type\":", record.type);
  put_string(out, ",\"text\":", trimmed(scratch_.view()));
}

}  // namespace ptdecode::script
