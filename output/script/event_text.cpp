#include "output/script/event_text.h"

#include <sys/mman.h>

#include <algorithm>

#include "output/script/code_text.h"
#include "session/phrases.h"

namespace ptdecode::script {
namespace {

constexpr size_t kSynthWidth = 34;

/// The payload as text, if it is printable ASCII followed by zeros.
std::string payload_text(u64 payload) {
  std::string text;
  for (; payload != 0; payload >>= 8) {
    const auto c = static_cast<char>(payload);
    if (c < ' ' || c > '~') return "";
    text += c;
  }
  return text;
}

void put_cbr(TextBuffer& out, u32 ratio, const TraceTraits& traits) {
  out.format(" cbr: {:2} freq: {:4} MHz ", ratio, (ratio * traits.khz_per_ratio + 500) / 1000);
  if (const u32 nominal = traits.nonturbo_ratio & 0xff) out.format("({:3}%) ", (1000 * ratio / nominal + 5) / 10);
}

void put_control_flow_event(TextBuffer& out, std::span<const u64> words, bool exact_ip) {
  constexpr const char* kEvents[] = {"0",    "INTR",    "IRET",   "SMI",         "RSM",     "SIPI",
                                     "INIT", "VMENTRY", "VMEXIT", "VMEXIT_INTR", "SHUTDOWN"};
  constexpr const char* kData[] = {"PFA", "VMXQ", "VMXR"};
  if (words.size() < 3) return;
  out.format(" cfe: {} IP: {:d} vector: {}",
             words[0] < std::size(kEvents) ? kEvents[words[0]] : std::to_string(words[0]), exact_ip, words[1]);
  for (size_t at = 3; at + 1 < words.size(); at += 2) {
    const u64 type = words[at] & 0x3f;
    out.format(" {}: {}", type < std::size(kData) ? kData[type] : fmt::format("EVD_{}", type), c_hex(words[at + 1]));
  }
}

void put_mmap(TextBuffer& out, const Record& record) {
  const MmapRecord mmap(record);
  const auto& [pid, tid, start, size, offset] = mmap.range;
  const bool extended = record.type == PERF_RECORD_MMAP2;
  out.format("MMAP{} {}/{}: [{}({}) @ {}", extended ? "2" : "", pid, tid, c_hex(start), c_hex(size), c_hex(offset));
  if (extended) {
    if (record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
      out.format(" <{}>", hex_bytes(mmap.build_id));
    } else {
      out.format(" {:02x}:{:02x} {} {}", mmap.file.major, mmap.file.minor, mmap.file.inode, mmap.file.generation);
    }
    out.format("]: {}{}{}{} ", mmap.protection & PROT_READ ? 'r' : '-', mmap.protection & PROT_WRITE ? 'w' : '-',
               mmap.protection & PROT_EXEC ? 'x' : '-', mmap.flags & MAP_SHARED ? 's' : 'p');
  } else {
    out.put(record.misc & PERF_RECORD_MISC_MMAP_DATA ? "]: r " : "]: x ");
  }
  out.name(mmap.path);
}

void put_switch(TextBuffer& out, const Record& record, ByteReader body) {
  const bool leaves = record.misc & PERF_RECORD_MISC_SWITCH_OUT;
  const char* what = !leaves ? "IN" : record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "OUT preempt" : "OUT";
  if (record.type == PERF_RECORD_SWITCH) return out.format("SWITCH {:11}", what);
  const auto pid = body.read<i32>();
  out.format("SWITCH_CPU_WIDE {:11}  {} pid/tid: {:5}/{:<5}", what, leaves ? "next" : "prev", pid, body.read<i32>());
}

void put_namespaces(TextBuffer& out, ByteReader body) {
  constexpr const char* kNames[] = {"net", "uts", "ipc", "pid", "user", "mnt", "cgroup"};
  const auto pid = body.read<i32>();
  const auto tid = body.read<i32>();
  const auto count = body.read<u64>();
  out.format("NAMESPACES {}/{} - nr_namespaces: {}\n\t\t[", pid, tid, count);
  for (size_t index = 0; index < count && body.left() != 0; ++index) {
    if (index != 0) out.put(index % 4 == 0 ? ", \n\t\t " : ", ");
    const auto device = body.read<u64>();
    out.format("{}/{}: {}/{}", index, index < std::size(kNames) ? kNames[index] : "UNKNOWN", device,
               c_hex(body.read<u64>()));
  }
  out.put(']');
}

void put_text_poke(TextBuffer& out, ByteReader body, Symbolizer& symbolizer, const Task& task) {
  const auto address = body.read<u64>();
  const auto old_size = body.read<u16>();
  const auto new_size = body.read<u16>();
  out.format("TEXT_POKE {:x} ", address);
  if (const Location& location = symbolizer.resolve(task, address); location.symbol) {
    CodeText::put_symbol(out, location, true);
  }
  out.format(" old len {} new len {}", old_size, new_size);
  for (const auto& [age, size] : {std::pair("Old", old_size), std::pair("New", new_size)}) {
    const Bytes bytes = body.take(size);
    for (size_t at = 0; at < bytes.size(); ++at) {
      if (at % 16 == 0) out.format("\n            {} bytes:", age);
      out.format(" {:02x}", bytes[at]);
    }
  }
}

}  // namespace

MmapRecord::MmapRecord(const Record& record) {
  ByteReader body(record.body);
  range = body.read<decltype(range)>();
  if (record.type == PERF_RECORD_MMAP2) {
    ByteReader identity(body.take(sizeof file));
    if (record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
      build_id = identity.take(identity.read<u32>() & 0xff);
    } else {
      file = identity.read<decltype(file)>();
    }
    protection = body.read<u32>();
    flags = body.read<u32>();
  }
  path = body.text(body.left());
}

void put_synth(TextBuffer& out, const Batch& batch, const RawSample& sample, const TraceTraits& traits) {
  const size_t start = out.size();
  const auto bits = [&](unsigned first, unsigned count) { return sample.payload >> first & ((1U << count) - 1); };
  switch (sample.kind) {
    case SampleKind::Ptwrite:
      out.format(" IP: {:d} payload: {} {} ", sample.exact_ip, c_hex(sample.payload), payload_text(sample.payload));
      break;
    case SampleKind::Cbr: put_cbr(out, bits(0, 8), traits); break;
    case SampleKind::Psb: out.format(" psb offs: {}", c_hex(sample.payload)); break;
    case SampleKind::Mwait: out.format(" hints: {} extensions: {} ", c_hex(bits(0, 8)), c_hex(bits(32, 2))); break;
    case SampleKind::Pwre: out.format(" hw: {} cstate: {} sub-cstate: {} ", bits(7, 1), bits(12, 4), bits(8, 4)); break;
    case SampleKind::Exstop: out.format(" IP: {:d} ", sample.exact_ip); break;
    case SampleKind::Pwrx:
      out.format(" deepest cstate: {} last cstate: {} wake reason: {} ", bits(0, 4), bits(4, 4), c_hex(bits(8, 4)));
      break;
    case SampleKind::Event: put_control_flow_event(out, batch.words_of(sample), sample.exact_ip); break;
    case SampleKind::InterruptFlag:
      out.format(" IFLAG: {}->{} {} branch", 1 - bits(0, 1), bits(0, 1), bits(1, 1) != 0 ? "via" : "non");
      break;
    default: return;
  }
  if (out.size() - start < kSynthWidth) out.spaces(kSynthWidth - (out.size() - start));
}

std::vector<u8> raw_data_of(const Batch& batch, const RawSample& sample, const TraceTraits& traits) {
  if (sample.kind < SampleKind::Ptwrite || sample.kind > SampleKind::InterruptFlag) return {};
  const std::span<const u64> event = batch.words_of(sample);
  u64 flags = 0;
  std::vector<u64> words = {0, sample.payload};
  switch (sample.kind) {
    case SampleKind::Ptwrite: flags = sample.exact_ip; break;
    case SampleKind::Exstop:
      flags = sample.exact_ip;
      words.pop_back();
      break;
    case SampleKind::Cbr:
      flags = (sample.payload & 0xffff) | traits.nonturbo_ratio << 16;
      words[1] = static_cast<u32>((sample.payload & 0xff) * traits.khz_per_ratio);
      break;
    case SampleKind::Event:
      words.pop_back();
      if (event.size() < 3) break;
      flags = event[0] | u64{sample.exact_ip} << 7 | event[1] << 8 | event[2] << 16;
      words.insert(words.end(), event.begin() + 3, event.end());
      break;
    case SampleKind::InterruptFlag:
      flags = sample.payload & 3;
      words[1] = sample.addr;
      break;
    default: break;
  }
  words[0] = flags << 32;
  const auto* bytes = reinterpret_cast<const u8*>(words.data());
  return {bytes, bytes + words.size() * sizeof(u64)};
}

void put_error(TextBuffer& out, const RawSample& error, const Timeline& timeline) {
  out.put(" instruction trace error type 1 time ");
  if (error.time == 0) {
    out.put('0');
  } else {
    out.put(seconds_text(error.time));
  }
  if (error.task.machine > kBareGuest)
    out.format(" machine_pid {} vcpu {}", timeline.machine_pid(error.task), error.task.vcpu);
  out.format(" cpu {} pid {} tid {} ip {} code {}: {}\n", error.cpu, error.task.pid, error.task.tid, c_hex(error.ip),
             error.payload, describe(static_cast<ErrorCode>(error.payload)));
}

void put_record(TextBuffer& out, const Record& record, Symbolizer& symbolizer, const Task& task) {
  ByteReader body(record.body);
  out.put("PERF_RECORD_");
  switch (record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2: put_mmap(out, record); break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE: put_switch(out, record, body); break;
    case PERF_RECORD_NAMESPACES: put_namespaces(out, body); break;
    case PERF_RECORD_TEXT_POKE: put_text_poke(out, body, symbolizer, task); break;
    case PERF_RECORD_COMM: {
      const auto [pid, tid] = body.read<std::array<i32, 2>>();
      out.format("COMM{}: {}:{}/{}", record.misc & PERF_RECORD_MISC_COMM_EXEC ? " exec" : "",
                 printable(body.text(body.left())), pid, tid);
      break;
    }
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
      const auto [pid, parent_pid, tid, parent_tid] = body.read<std::array<i32, 4>>();
      out.format("{}({}:{}):({}:{})", record.type == PERF_RECORD_FORK ? "FORK" : "EXIT", pid, tid, parent_pid,
                 parent_tid);
      break;
    }
    case PERF_RECORD_LOST: out.format("LOST lost {}", body.read<std::array<u64, 2>>()[1]); break;
    case PERF_RECORD_CGROUP:
      out.format("CGROUP cgroup: {} ", body.read<u64>());
      out.name(body.text(body.left()));
      break;
    case PERF_RECORD_KSYMBOL: {
      const auto address = body.read<u64>();
      const auto size = body.read<u32>();
      const auto [type, flags] = body.read<std::array<u16, 2>>();
      out.format("KSYMBOL addr {:x} len {} type {} flags {:#x} name {}", address, size, type, flags,
                 printable(body.text(body.left())));
      break;
    }
    case PERF_RECORD_BPF_EVENT: {
      const auto [type, flags] = body.read<std::array<u16, 2>>();
      out.format("BPF_EVENT type {}, flags {}, id {}", type, flags, body.read<u32>());
      break;
    }
    default: out.put("UNKNOWN");
  }
  out.put('\n');
}

Task subject_of(const Session& session, size_t number) {
  const Record record = session.data().record(number);
  const auto words = ByteReader(record.body).read<std::array<i32, 3>>();
  switch (record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_NAMESPACES: return session.timeline().task_of(record, words[0], words[1], number + 1);
    case PERF_RECORD_FORK: return session.timeline().task_of(record, words[0], words[2], number + 1);
    case PERF_RECORD_EXIT: return session.timeline().task_of(record, words[0], words[2], number);
    default: return session.timeline().task_of(record, record.pid, record.tid, number + 1);
  }
}

u64 record_types(const ScriptOptions::Events& show) {
  u64 types = 0;
  const auto add = [&](bool wanted, std::initializer_list<u32> members) {
    for (const u32 type : members) types |= static_cast<u64>(wanted) << type;
  };
  add(show.task, {PERF_RECORD_COMM, PERF_RECORD_FORK, PERF_RECORD_EXIT});
  add(show.mmap, {PERF_RECORD_MMAP, PERF_RECORD_MMAP2});
  add(show.context_switch, {PERF_RECORD_SWITCH, PERF_RECORD_SWITCH_CPU_WIDE});
  add(show.namespaces, {PERF_RECORD_NAMESPACES});
  add(show.cgroup, {PERF_RECORD_CGROUP});
  add(show.lost, {PERF_RECORD_LOST});
  add(show.bpf, {PERF_RECORD_KSYMBOL, PERF_RECORD_BPF_EVENT});
  add(show.text_poke, {PERF_RECORD_KSYMBOL, PERF_RECORD_TEXT_POKE});
  return types;
}

}  // namespace ptdecode::script
