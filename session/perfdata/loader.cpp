#include "session/perfdata/loader.h"

#include <fmt/core.h>

#include <utility>

#include "ptdecode/errors.h"
#include "session/limits.h"
#include "session/perfdata/decompressor.h"
#include "session/perfdata/event_names.h"
#include "session/perfdata/features.h"
#include "session/perfdata/file_header.h"
#include "session/perfdata/packed_trace.h"
#include "session/perfdata/record_scanner.h"

namespace ptdecode {
namespace {

using namespace perf_file;
using Damage = DamageLog::Kind;

/// Whether a recording can have millions of them.
bool comes_in_bulk(u32 type) {
  return type == PERF_RECORD_SAMPLE || type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE ||
         type == kCallchainDeferred;
}

/// The state of reading one file's records.
struct Pass {
  u64 latest = 0;     ///< of the times so far
  u64 round_end = 0;  ///< `latest` at the last FINISHED_ROUND
  u64 delivered = 0;  ///< up to this time, perf would have delivered all records by now
  std::unique_ptr<Decompressor> decompressor;
  std::vector<u8> expanded;  ///< the start of a record that the next compressed one completes
  bool expanding = false;
};

class Loader {
 public:
  Loader(RecordingContents& contents, DamageLog& damage) : out_(contents), damage_(damage) {}

  void run(const std::vector<Section>& files) {
    const u64 size = files.front().size;
    // Growing the table would touch twice the memory, which a short run feels. What is reserved but unused is free.
    out_.records.reserve(std::min<u64>(size / 32, 1 << 16));
    out_.pipe = size >= kPipeHeaderSize && out_.storage.read_at<u64>(sizeof kMagic) == kPipeHeaderSize;
    if (out_.pipe) {
      out_.data = {kPipeHeaderSize, size - kPipeHeaderSize};
      scan(RecordScanner(out_.storage, out_.data, out_.events, damage_));
      if (out_.events.events().empty()) throw BadInput("the stream is damaged or cut short: it has no events");
    } else {
      load_seekable(size);
      if (files.size() == 1) check_that_it_is_no_part();
    }
    for (const Section& file : std::span(files).subspan(1))
      scan(RecordScanner(out_.storage, file, out_.events, damage_));
    finish();
  }

 private:
  void load_seekable(u64 size) {
    const FileHeader header(out_.storage, size, damage_);
    header.read_events(out_.events);
    u64 end = header.data().offset + header.data().size;
    if (header.knows_data_size()) {
      out_.feature_sections = header.read_features(end);
      read_stored_index();
      scan(RecordScanner(out_.storage, header.data(), out_.events, damage_, {},
                         out_.stored_aux_index ? &*out_.stored_aux_index : nullptr));
    } else {
      const auto ends_at = [&](u64 offset) { return header.features_start_at(offset); };
      end = scan(RecordScanner(out_.storage, header.data(), out_.events, damage_, ends_at));
      out_.feature_sections.merge(header.read_features(end));
      read_stored_index();
    }
    out_.data = {header.data().offset, end - header.data().offset};
    compare_indexes();
  }

  void read_stored_index() {
    const auto section = out_.feature_sections.find(kFeatureAuxtrace);
    if (section == out_.feature_sections.end()) return;
    out_.stored_aux_index = AuxIndex::parse(section->second);
    if (!out_.stored_aux_index) damage_.note(Damage::AuxIndex, "the index of the trace is damaged, and was not used");
  }

  /// Where the records are sound they are believed: tools that rewrite a recording often leave its index behind.
  void compare_indexes() {
    if (!out_.stored_aux_index || !damage_.empty()) return;
    const size_t unlisted = out_.aux_index.count_missing_from(*out_.stored_aux_index);
    const size_t absent = out_.stored_aux_index->count_missing_from(out_.aux_index);
    if (unlisted + absent == 0) return;
    damage_.note(
        Damage::AuxIndex,
        fmt::format("the index of the trace lacks {} of the file's {} buffers and lists {} that are not there, "
                    "so it was not used and perf may decode less",
                    unlisted, out_.aux_index.entries().size(), absent));
  }

  /// The file `data` of a folder from perf record --threads says that it has parts, but not how many.
  void check_that_it_is_no_part() {
    const auto format = out_.feature_sections.find(kFeatureDirFormat);
    if (format == out_.feature_sections.end() || ByteReader(format->second).read<u64>() == 0) return;
    damage_.note(Damage::Parts,
                 "most of this recording is in the files data.0, data.1 and so on, which are missing; "
                 "open the folder that has them");
  }

  void skip(Damage kind, std::string_view what, const RawRecord& record) {
    damage_.note(kind, fmt::format("skipped {} at byte {}", what, record.offset), record.offset);
  }

  u64 scan(RecordScanner scanner) {
    pass_ = {};
    while (const auto record = scanner.next()) add(*record);
    if (!pass_.expanded.empty()) damage_.note(Damage::Compression, "the last compressed record is incomplete");
    return scanner.position();
  }

  void finish() {
    const auto tracing = out_.feature_sections.find(kFeatureTracingData);
    const Bytes tracing_data = tracing == out_.feature_sections.end() ? Bytes() : tracing->second;
    if (names_came_early_) note_perf_names(out_.events.events(), tracing_data);
    for (const auto& [feature, section] : out_.feature_sections) {
      if (parse_feature(feature, section, out_.features, out_.events)) continue;
      damage_.note(Damage::Features, "feature section " + std::to_string(feature) + " is damaged");
    }
    if (out_.features.arch.empty() && out_.aux_info) {
      const u32 type = out_.aux_info->type;
      if (type == kAuxIntelPt || type == kAuxIntelBts) out_.features.arch = "x86_64";
      if (type == kAuxCoreSight || type == kAuxArmSpe) out_.features.arch = "aarch64";
    }
    if (!names_came_early_) note_perf_names(out_.events.events(), tracing_data);
    name_events(out_.events.events(), out_.aux_info, tracing_data);

    out_.number_records();
    check_deferred_chains();
  }

  void check_deferred_chains() {
    const auto lacking = std::ranges::count_if(deferring_, [&](const Deferring& sample) {
      return !out_.deferred_chains.find(out_.records, sample.cookie, {.tid = sample.tid, .time = sample.time});
    });
    if (lacking == 0) return;
    damage_.note(
        Damage::DeferredChains,
        fmt::format("the call chains of {} samples lack their user frames, which were deferred and never recorded",
                    lacking));
  }

  void add(const RawRecord& raw) {
    if (raw.type < kFirstUserRecord) return add_kernel_record(raw);
    if (raw.type == kCompressed || raw.type == kCompressed2) return expand(raw);
    const Bytes body = out_.user_records.hold({raw.type, raw.misc, raw.body, raw.offset}, 0);
    ByteReader reader(body);
    switch (raw.type) {
      case kHeaderAttr: return add_event(raw);
      case kEventUpdate: return update_event(reader);
      case kTracingData: return add_tracing_data(raw.payload);
      case kHeaderFeature: return add_feature(reader);
      case kIdIndex: return add_id_index(reader);
      case kAuxtraceInfo: return set_aux_info(reader);
      case kAuxtrace: return add_trace(raw);
      case kTimeConv: return set_time_conversion(reader);
      case kBuildId: parse_build_id(raw.misc, body, out_.features); break;
      case kFinishedRound: pass_.delivered = std::exchange(pass_.round_end, pass_.latest); break;
      default: break;
    }
  }

  void add_kernel_record(const RawRecord& raw) {
    Record record{raw.type, raw.misc, raw.body, raw.offset};
    out_.events.identify(record);
    pass_.latest = std::max(pass_.latest, record.time);
    // Without sample ids only samples have a time, and sorting would part them from the records around them.
    const bool ordered = record.event >= 0 && out_.events.events().front().attr.sample_id_all;
    const u64 time = !ordered ? pass_.latest : record.time != 0 ? record.time : pass_.delivered;
    if (raw.type == PERF_RECORD_SAMPLE) return add_sample(raw, record, time);
    keep(raw, record, time);
  }

  void keep(const RawRecord& raw, const Record& record, u64 time) {
    if (!comes_in_bulk(raw.type)) {
      out_.records.hold(record, time);
    } else if (pass_.expanding || raw.mended) {
      out_.records.spill(record, time);
    } else {
      out_.records.refer(record, time);
    }
  }

  void add_sample(const RawRecord& raw, Record record, u64 time) {
    ParsedSample sample;
    if (record.event >= 0) sample = parse_sample(out_.events.events()[record.event].attr, record.body);
    const size_t aux_start = sample.aux_begin + sizeof(u64);
    if (!sample.ok || (sample.aux_size != 0 && sample.aux_size > record.body.size() - aux_start)) {
      return skip(Damage::Sample, "a damaged sample", raw);
    }
    if (const auto cookie = DeferredChains::cookie_of(sample.fields.call_chain)) {
      deferring_.push_back({*cookie, record.time, record.tid});
    }
    if (sample.aux_size == 0) return keep(raw, record, time);
    AuxBuffer buffer{.file_offset = raw.offset + kRecordHeaderSize + aux_start,
                     .size = sample.aux_size,
                     .queue = static_cast<u32>(std::max(record.cpu, 0)),
                     .cpu = record.cpu,
                     .pid = record.pid,
                     .tid = record.tid};
    if (pass_.expanding) buffer.file_offset = out_.storage.spool(record.body.subspan(aux_start, buffer.size)).offset;
    if (const auto found = id_index_.find(record.id); found != id_index_.end()) {
      buffer.queue = found->second.queue;
      if (buffer.cpu < 0) buffer.cpu = static_cast<i32>(found->second.cpu);
    }
    record.body = record.body.first(aux_start);
    out_.buffer_of_sample.emplace(out_.records.hold(record, time).data(), out_.aux_buffers.size());
    out_.aux_buffers.push_back(buffer);
  }

  static bool within_limits(u64 queue, i64 cpu) { return queue < kMaxQueues && cpu >= -1 && cpu < i64{kMaxCpus}; }

  void add_trace(const RawRecord& raw) {
    if (!pass_.expanding) out_.aux_index.add({raw.offset, kRecordHeaderSize + raw.body.size()});
    const auto trace = ByteReader(raw.body).read<Auxtrace>();
    if (!within_limits(trace.queue, trace.cpu)) {
      return skip(Damage::AuxQueue,
                  fmt::format("a trace buffer past the limit of {} cpus and {} queues", kMaxCpus, kMaxQueues), raw);
    }
    Section payload = raw.payload;
    if (pass_.decompressor && out_.aux_info && out_.aux_info->type == kAuxCoreSight &&
        is_packed_trace(out_.storage, payload)) {
      const UnpackedTrace unpacked = unpack_trace(out_.storage, payload);
      if (!unpacked.intact) skip(Damage::Compression, "the damaged end of a compressed trace buffer", raw);
      payload = unpacked.section;
    }
    if (payload.size == 0) return;
    out_.aux_buffers.push_back(
        {payload.offset, payload.size, trace.offset, trace.reference, trace.queue, trace.cpu, -1, trace.tid});
  }

  void add_id_index(ByteReader reader) {
    for (auto count = reader.read<u64>(); count != 0 && reader.left() >= sizeof(IdIndexEntry); --count) {
      const auto entry = reader.read<IdIndexEntry>();
      if (within_limits(entry.queue, entry.cpu)) id_index_[entry.id] = entry;
    }
  }

  void add_event(const RawRecord& raw) {
    if (!out_.pipe) return;
    const u32 size = std::max<u32>(parse_attr(raw.body).size, PERF_ATTR_SIZE_VER0);
    if (size > raw.body.size()) return skip(Damage::Header, "a damaged event", raw);
    out_.events.add(parse_attr(raw.body.first(size)), raw.body.subspan(size));
  }

  void update_event(ByteReader reader) {
    if (reader.read<u64>() != kUpdateName) return;
    const i32 index = out_.events.index_of(reader.read<u64>());
    if (index >= 0) out_.events.events()[index].name = reader.text(reader.left());
  }

  void add_tracing_data(Section payload) {
    check_limit(payload.size, kMaxFeatureSize, "bytes in a feature section");
    std::vector<u8>& section = out_.feature_sections[kFeatureTracingData];
    section.resize(payload.size);
    out_.storage.read(payload.offset, section);
  }

  void add_feature(ByteReader reader) {
    const auto feature = reader.read<u64>();
    if (!out_.pipe || feature >= kFeatureCount || reader.left() == 0) return;
    if (feature == kFeatureEventDesc) names_came_early_ = out_.events.events().empty();
    out_.feature_sections[feature].assign(reader.rest().begin(), reader.rest().end());
  }

  void set_aux_info(ByteReader reader) {
    const auto type = static_cast<u32>(reader.read<u64>());
    if (reader.ok() && !out_.aux_info) out_.aux_info = AuxInfo{type, reader.rest()};
  }

  void set_time_conversion(ByteReader reader) {
    const auto shift = reader.read<u64>();
    const auto mult = reader.read<u64>();
    const auto zero = reader.read<u64>();
    if (mult == 0 && shift == 0) return;  // the machine has none
    if (!reader.ok() || shift >= 64 || mult == 0) {
      return damage_.note(Damage::TimeConversion, "the record that converts the trace's times is damaged");
    }
    TimeConversion conversion{static_cast<u32>(shift), mult, zero};
    const auto cycles = reader.read<u64>();
    const auto mask = reader.read<u64>();
    reader.skip(1);  // whether `zero` is valid
    if (reader.read<u8>() != 0) {
      conversion.cycles = cycles;
      conversion.mask = mask;
    }
    out_.time_conversion = conversion;
  }

  /// The compressed records of a file are pieces of one zstd stream, cut without regard to the records in it.
  void expand(const RawRecord& raw) {
    if (pass_.expanding) return skip(Damage::Compression, "a record compressed twice", raw);
    ByteReader reader(raw.body);
    const Bytes packed = raw.type == kCompressed2 ? reader.take(reader.read<u64>()) : raw.body;
    if (!pass_.decompressor) pass_.decompressor = Decompressor::zstd();
    pass_.expanding = true;
    bool intact = reader.ok();
    const bool expanded = pass_.decompressor->feed(packed, [&](Bytes bytes) {
      pass_.expanded.insert(pass_.expanded.end(), bytes.begin(), bytes.end());
      intact = intact && add_expanded(raw.offset);
      if (!intact) pass_.expanded.clear();
    });
    pass_.expanding = false;
    if (expanded && intact) return;
    pass_.expanded.clear();
    skip(Damage::Compression, "damaged compressed records", raw);
  }

  /// Consumes the whole records at the start of what has been expanded. False if it meets something else.
  bool add_expanded(u64 offset) {
    Bytes rest = pass_.expanded;
    while (rest.size() >= kRecordHeaderSize) {
      if (!is_record_header(rest.data())) return false;
      const auto header = load<perf_event_header>(rest.data());
      if (header.size > rest.size()) break;
      add({header.type, header.misc, rest.first(header.size).subspan(kRecordHeaderSize), offset});
      rest = rest.subspan(header.size);
    }
    pass_.expanded.erase(pass_.expanded.begin(), pass_.expanded.end() - rest.size());
    return true;
  }

  /// A sample whose call chain ends with a cookie.
  struct Deferring {
    u64 cookie;
    u64 time;
    i32 tid;
  };

  RecordingContents& out_;
  DamageLog& damage_;
  Pass pass_;
  std::unordered_map<u64, IdIndexEntry> id_index_;
  std::vector<Deferring> deferring_;
  bool names_came_early_ = false;  ///< an old perf pipes the names before the events, and any perf then ignores them
};

}  // namespace

void RecordingContents::number_records() {
  records.finish();
  deferred_chains.index(records, events);
  if (buffer_of_sample.empty()) return;
  for (size_t number = 0; number < records.size(); ++number) {
    if (records.type(number) != PERF_RECORD_SAMPLE) continue;
    const auto found = buffer_of_sample.find(records.record(number).body.data());
    if (found != buffer_of_sample.end()) aux_buffers[found->second].record = number;
  }
}

void load_recording(RecordingContents& contents, const std::vector<Section>& files, DamageLog& damage) {
  Loader(contents, damage).run(files);
}

}  // namespace ptdecode
