#include "analysis/raw/target_code.h"

#include "decoder/etm/etm_decoder.h"
#include "decoder/pt/decoder.h"
#include "session/binaries/symbol_table.h"
#include "session/formats/etm_units.h"
#include "session/raw/formatted_trace.h"

namespace ptdecode::raw {
namespace {

/// Whether anything but padding comes before the first PSB.
bool starts_out_of_sync(Bytes trace) {
  const Bytes before = trace.first(pt::find_psb(trace).value_or(trace.size()));
  return std::ranges::any_of(before, [](u8 byte) { return byte != 0; });
}

}  // namespace

TargetCode::TargetCode(const RawTrace& raw, const OpenOptions& options, pt::LegTable& legs)
    : raw_(raw), trace_(Trace::from_raw({}, raw, watching(options))), builder_(session_of(trace_).blocks()) {
  const Session& session = session_of(trace_);
  task_ = session.timeline().scope(kOnlySwitch.pid, kOnlySwitch.tid, session.data().record_count()).task;
  if (std::holds_alternative<RawPt>(raw.source)) {
    pt_ = read_pt_info(session.data());
    warm_.emplace(pt_->config, static_cast<const Context&>(*this), builder_, legs);
  } else {
    unit_ = EtmUnits(session.data()).all().front();
  }
}

OpenOptions TargetCode::watching(OpenOptions options) {
  if (!options.read_code) return options;
  options.read_code = [this, read = options.read_code](const CodeRequest& request, std::span<std::byte> into) {
    if (request.binary == kRawMemory) {
      const u64 last = request.offset + into.size() - 1;
      for (u64 page = request.offset / kPage; page <= last / kPage; ++page) asked_pages_.insert(page);
    }
    return read(request, into);
  };
  return options;
}

const Mapping* TargetCode::find(SpaceId /*space*/, u64 address) const {
  return session_of(trace_).timeline().find(task_.space, address);
}

bool TargetCode::depends_on(u64 first, u64 last) const {
  const auto asked = asked_pages_.lower_bound(first / kPage);
  const auto overlaps = [&](const RawMapping& file) {
    return file.address <= last && (first <= file.address || first - file.address < file.size);
  };
  return (asked != asked_pages_.end() && *asked <= last / kPage) || std::ranges::any_of(raw_.mappings, overlaps);
}

void TargetCode::require_files() const {
  for (const RawMapping& file : raw_.mappings) {
    if (file.size == 0 || !trace_.code(AddressSpace{task_.space}, file.address).empty()) continue;
    const std::vector<std::string> causes = trace_.warnings();
    throw BadInput(causes.empty() ? file.path + " ends before the part that is mapped" : causes.front());
  }
}

bool TargetCode::decode(Bytes trace, const FlowVisitor& visit) {
  if (!pt_) return decode_etm(trace, visit);
  const MemorySource source(trace);
  Stream stream(source);
  stream.append({.size = trace.size()});
  pt::Config config = pt_->config;
  config.timed = pt_->timed;
  config.period_ticks = 0;
  decode_chunks(*pt::make_decoder(std::move(config), std::move(stream), *this), visit);
  return starts_out_of_sync(trace);
}

bool TargetCode::decode(Bytes trace, pt::WarmDecoder::Consumer& consumer) {
  if (!warm_) return decode(trace, [&](const auto& flow) { consumer.take_flow(flow); });
  warm_->decode(trace, consumer);
  return starts_out_of_sync(trace);
}

bool TargetCode::decode_etm(Bytes trace, const FlowVisitor& visit) {
  const u8 id = std::get<RawEtm>(raw_.source).trace_id;
  SourceTrace unpacked;
  if (id != 0) unpacked = FormattedTrace(trace).of_source(id);
  const Bytes bytes = id != 0 ? Bytes(unpacked.bytes) : trace;
  if (bytes.empty()) return unpacked.skipped_bytes != 0;

  const MemorySource source(bytes);
  const etm::FrameStore frames(source);
  etm::Track track(frames);
  unpacked.breaks.push_back(bytes.size());
  for (const u64 end : unpacked.breaks) {
    const u64 begin = track.size();
    track.open({.unit = &unit_, .tid = kOnlySwitch.tid, .per_thread = true, .after_loss = begin != 0});
    track.append_raw(begin, end - begin);
  }
  etm::Options options;
  if (unit_.has_timestamps()) options.to_tick = [](u64 timestamp) { return timestamp; };
  decode_chunks(etm::Decoder(track, *this, std::move(options)), visit);
  return unpacked.skipped_bytes != 0;
}

void TargetCode::decode_chunks(const ChunkDecoder& decoder, const FlowVisitor& visit) {
  std::shared_ptr<const Seam> entry;
  for (size_t chunk = 0; chunk < decoder.chunk_count(); chunk += static_cast<size_t>(flow_->complete)) {
    decoder.decode(chunk, entry.get(), builder_, *flow_);
    entry = flow_->exit;
    visit(flow_);
  }
}

}  // namespace ptdecode::raw
