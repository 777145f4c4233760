#include "output/script/sample_printer.h"

#include <algorithm>

#include "analysis/common/call_chain.h"
#include "auxtrace/samples/operation_samples.h"
#include "output/script/branch_stack_text.h"
#include "output/script/data_source_text.h"
#include "output/script/event_text.h"
#include "output/script/measurements.h"

namespace ptdecode::script {
namespace {

constexpr Fields kBranchStackFields = {Field::Brstack, Field::Brstacksym, Field::Brstackoff};

void put_ipc(TextBuffer& out, const RawSample& sample, const Style& style) {
  if (!style.has(Field::Ipc) || sample.ipc_cycles == 0) return;
  out.set_end(script::put_ipc(out.room(kLongestIpc), sample.ipc_instructions, sample.ipc_cycles));
}

}  // namespace

void SamplePrinter::print(TextBuffer& out, const Batch& batch, const RawSample& sample) {
  if (sample.kind == SampleKind::Error) return put_error(out, sample, plan_.session.timeline());
  if (sample.kind == SampleKind::Sideband) return print_record(out, sample.payload);
  const Style& style = *plan_.style_of(sample);
  if (style.fields.empty()) return;
  if (style.plain_like) return print_plain_operation(out, batch, sample, style);

  if (style.has(Field::Misc)) [[unlikely]] {
    head_.put(out, style, sample.task, sample.cpu, sample.time,
              misc_letters(PERF_RECORD_SAMPLE, plan_.misc_of(sample)));
  } else {
    head_.put(out, style, sample.task, sample.cpu, sample.time);
  }
  HeadPrinter::put_event(out, style, sample.period);
  if (style.has(Field::Flags)) {
    put_cached(out, Piece::Flags, style, 0, sample.flags, [&](TextBuffer& text) { put_flags(text, sample.flags); });
  }
  if (style.is_branch) {
    put_branch(out, batch, sample, style);
  } else {
    put_other(out, batch, sample, style);
  }
  out.put('\n');
  if (style.has(Field::Srccode)) source_.put(out, sample.task, code_.symbolizer().locate(sample.task, sample.ip));
}

void SamplePrinter::print_plain_operation(TextBuffer& out, const Batch& batch, const RawSample& sample,
                                          const Style& style) {
  // A filter passes all samples of an operation or none, but a plug-in may drop the one before.
  const bool repeats = &sample != batch.samples.data() && (&sample)[-1].words.begin == sample.words.begin &&
                       has_operation((&sample)[-1].kind) && plan_.options.dlfilter.empty();
  if (!repeats) {
    const Style& shared = plan_.styles[*style.plain_like];
    operation_head_.clear();
    head_.put(operation_head_, shared, sample.task, sample.cpu, sample.time);
    operation_tail_.clear();
    operation_tail_.put(' ');
    put_address(operation_tail_, shared, sample.task, sample.ip);
    operation_tail_.put('\n');
  }
  out.put(operation_head_.padded());
  HeadPrinter::put_event(out, style, sample.period);
  out.put(operation_tail_.padded());
}

void SamplePrinter::print_record(TextBuffer& out, size_t number) {
  const Record record = plan_.session.data().record(number);
  const Task subject = subject_of(plan_.session, number);
  if (!plan_.styles.empty()) {
    const Style& style = plan_.styles[std::max(record.event, 0)];
    const bool has_id = style.event->attr.sample_id_all;
    // The name is that of the thread concerned, but the numbers are those of the thread that was running.
    Task task = has_id ? Task{.pid = record.pid,
                              .tid = record.tid,
                              .comm = subject.comm,
                              .machine = subject.machine,
                              .vcpu = subject.vcpu}
                       : subject;
    if (task.comm == nullptr) task.comm = unnamed_.insert(comm_of(subject)).first->c_str();
    head_.put(out, style, task, has_id ? record.cpu : 0, record.time, misc_letters(record.type, record.misc));
  }
  put_record(out, record, code_.symbolizer(), subject);
}

void SamplePrinter::put_branch(TextBuffer& out, const Batch& batch, const RawSample& sample, const Style& style) {
  if (style.has(Field::Callindent)) put_call_indent(out, sample, style);
  if (style.shows_chain) {
    put_chain(out, batch, sample, style);
  } else if (style.has(Field::Ip)) {
    out.put(' ');
    put_address(out, style, sample.task, sample.ip);
  }
  if (style.shows_target) {
    out.put(" => ");
    put_address(out, style, sample.task, sample.addr);
  }
  put_ipc(out, sample, style);
  if (!style.shows_chain) put_source_line(out, style, sample);
  put_instructions(out, batch, sample, style);
}

void SamplePrinter::put_other(TextBuffer& out, const Batch& batch, const RawSample& sample, const Style& style) {
  std::unique_ptr<Measurements> measured;
  if (style.has(kMeasuredFields)) measured = std::make_unique<Measurements>(measurements_of(plan_, batch, sample));

  if (style.has(Field::Synth)) put_synth(out, batch, sample, plan_.traits);
  if (style.has(Field::Addr) && style.addr_is_code) put_address(out, style, sample.task, sample.addr);
  if (style.has(Field::Addr) && !style.addr_is_code) out.address(sample.addr);
  if (style.has(Field::DataSrc)) put_data_source(out, measured->data_source, style);
  if (measured) put_weights(out, style, *measured);
  if (style.shows_chain) {
    put_chain(out, batch, sample, style);
  } else if (style.has(Field::Ip)) {
    out.put(' ');
    put_address(out, style, sample.task, sample.ip);
    put_source_line(out, style, sample);
  }
  if (measured) put_registers(out, plan_, style, *measured);
  if (style.has(kBranchStackFields)) put_branch_stack(out, batch, sample, style);
  put_instructions(out, batch, sample, style);
  if (measured) put_pages(out, style, *measured);
  put_ipc(out, sample, style);
}

inline void SamplePrinter::put_address(TextBuffer& out, const Style& style, const Task& task, u64 address) {
  out.address(address);
  if (!style.has({Field::Sym, Field::Dso})) return;
  put_cached(out, Piece::Place, style, task.space, address,
             [&](TextBuffer& text) { code_.put_place(text, style, code_.locate(style, task, address)); });
}

inline void SamplePrinter::put_source_line(TextBuffer& out, const Style& style, const RawSample& sample) {
  if (!style.has(Field::Srcline)) return;
  put_cached(out, Piece::SourceLine, style, sample.task.space, sample.ip, [&](TextBuffer& text) {
    code_.put_source_line(text, style, code_.symbolizer().locate(sample.task, sample.ip), "\n  ");
  });
}

void SamplePrinter::put_data_source(TextBuffer& out, u64 word, const Style& style) {
  const PaddedText text = cache_.get(0, word, variant_of(Piece::DataSource, style),
                                     [&](TextBuffer& meaning) { meaning.put(describe_data_source(word)); });
  out.address(word);
  out.put(' ');
  out.put(text);
  data_source_width_ = std::max(data_source_width_, text.size);
  out.spaces(data_source_width_ - text.size);
}

void SamplePrinter::put_chain(TextBuffer& out, const Batch& batch, const RawSample& sample, const Style& style) {
  collect_frames(batch, sample, style.event->attr, plan_.most_frames, frames_);
  out.put('\n');
  for (const u64 address : frames_) {
    put_cached(out, Piece::Frame, style, sample.task.space, address,
               [&](TextBuffer& text) { code_.put_frame(text, style, sample.task, address); });
    if (plan_.stop_bt.empty()) continue;
    if (plan_.stop_bt.matches_function(code_.symbolizer().resolve(sample.task, address))) break;
  }
}

void SamplePrinter::put_branch_stack(TextBuffer& out, const Batch& batch, const RawSample& sample, const Style& style) {
  const bool bare = style.has(Field::Brstack) && !style.has(Field::Dso);
  const bool spaced = style.has(Field::Brstack) || !style.has(Field::Brstacksym);
  const auto put_end = [&](u64 address) {
    if (bare) return out.hex(address);
    put_cached(out, Piece::BranchEnd, style, sample.task.space, address,
               [&](TextBuffer& text) { put_branch_end(text, code_, style, sample.task, address); });
  };
  for (const BranchEntry& entry : batch.branches_of(sample)) {
    if (spaced) out.put(' ');
    put_end(entry.from);
    out.put('/');
    put_end(entry.to);
    put_branch_flags(out, BranchFlags(entry.flags));
  }
}

inline void SamplePrinter::put_instructions(TextBuffer& out, const Batch& batch, const RawSample& sample,
                                            const Style& style) {
  if (sample.ip == 0) {
    if (style.has(Field::Insnlen)) out.format(" ilen: {}", sample.length);  // of the instruction that stopped tracing
  } else if (style.has(kInstructionFields)) {
    // The same bytes can run as two instruction sets, and a sample may not know which.
    const u32 isa = sample.length != 0 ? 1 + static_cast<u8>(sample.isa) : 0;
    const u32 variant = variant_of(Piece::Instruction, style) | isa << 4;
    out.put(cache_.get(sample.task.space, sample.ip, variant,
                       [&](TextBuffer& text) { code_.put_instruction(text, style, code_.instruction(sample)); }));
  }
  if (style.has(kBlockListFields)) put_block_list(out, plan_, code_, source_, sample, batch.branches_of(sample));
}

void SamplePrinter::put_call_indent(TextBuffer& out, const RawSample& sample, const Style& style) {
  if (style.has(Field::Dso) && !style.has({Field::Ip, Field::Addr})) {
    put_cached(out, Piece::Caller, style, sample.task.space, sample.ip, [&](TextBuffer& text) {
      code_.put_dso(text, style, code_.symbolizer().locate(sample.task, sample.ip));
      text.put('\t');
    });
  }

  const size_t start = out.size();
  if (const u64 address = called_address(sample)) {
    out.spaces(kIndentStep *
               (size_t{sample.depth} + (sample.flags & kReturn ? 1 : 0)));  // a return lines up with its call
    put_cached(out, Piece::Callee, style, sample.task.space, address, [&](TextBuffer& text) {
      const Symbol symbol = code_.symbolizer().resolve(sample.task, address).symbol;
      symbol ? text.name(symbol.name) : text.address(address);
    });
  }
  out.spaces(column_.padding({static_cast<u32>(out.size()), static_cast<u32>(out.size() - start)}));
}

}  // namespace ptdecode::script
