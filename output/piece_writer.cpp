#include "output/piece_writer.h"

#include "session/perfdata/format.h"
#include "session/perfdata/portable_features.h"
#include "session/perfdata/writer.h"

namespace ptdecode {
namespace {

constexpr u64 kCopyBytes = 1 << 20;

u64 padded_size(const AuxBuffer& buffer) { return (buffer.size + 7) / 8 * 8; }

/// Whether one of the recorder's own records says something that neither the frame nor the piece's layout does.
bool describes_recording(u32 type) {
  return type == perf_file::kIdIndex || type == perf_file::kAuxtraceInfo || type == perf_file::kTimeConv ||
         type == perf_file::kThreadMap || type == perf_file::kCpuMap || type == perf_file::kEventUpdate;
}

void put_kept_record(ByteWriter& out, const PerfData& data, const Piece::KeptRecord& kept) {
  const Record record = data.record(kept.number);
  out.begin_record(record.type, record.misc);
  if (kept.notice) {
    out.put(*kept.notice).append(record.body.subspan(sizeof(AuxNotice)));
  } else {
    out.append(record.body);
  }
  if (record.type == PERF_RECORD_SAMPLE) out.append(data.sample_fields(record).aux);
  out.end_record();
}

void copy_buffer(const PerfData& data, const AuxBuffer& buffer, OutputFile& file) {
  ByteWriter out;
  out.begin_record(perf_file::kAuxtrace)
      .put(perf_file::Auxtrace{padded_size(buffer), buffer.offset, buffer.reference, buffer.queue, buffer.tid,
                               buffer.cpu})
      .end_record();
  std::vector<u8> bytes;
  for (u64 done = 0; done < buffer.size; done += bytes.size()) {
    file.write(out.str());
    out.clear();
    bytes.resize(std::min(kCopyBytes, buffer.size - done));
    data.source().read(buffer.file_offset + done, bytes);
    out.append(bytes);
  }
  file.write(out.align().str());
}

}  // namespace

// The trace goes before the kernel's records, so that a reader of a pipe has it when their times come.
void write_piece(const PerfData& data, const Piece& piece, OutputFile& file) {
  ByteWriter opening;
  for (size_t number = 0; number < data.user_record_count(); ++number) {
    const Record record = data.user_record(number);
    if (describes_recording(record.type))
      opening.begin_record(record.type, record.misc).append(record.body).end_record();
  }
  u64 size = opening.str().size();
  AuxIndex index;
  for (const AuxBuffer& buffer : piece.buffers) {
    constexpr u64 kRecordSize = perf_file::kRecordHeaderSize + sizeof(perf_file::Auxtrace);
    index.add({size, kRecordSize});
    size += kRecordSize + padded_size(buffer);
  }
  ByteWriter records;
  for (const Piece::KeptRecord& kept : piece.records) {
    put_kept_record(records, data, kept);
    size += records.str().size();
    records.clear();
  }

  auto features = portable_features(data);
  features.erase(perf_file::kFeatureSampleTime);
  if (piece.times) features[perf_file::kFeatureSampleTime] = ByteWriter().put(*piece.times).vector();
  const FileFrame frame(data.events(), std::move(features), index);
  file.write(file.is_seekable() ? frame.head(size) : frame.pipe_head());
  file.write(opening.str());
  for (const AuxBuffer& buffer : piece.buffers) copy_buffer(data, buffer, file);
  for (const Piece::KeptRecord& kept : piece.records) {
    put_kept_record(records, data, kept);
    if (records.str().size() < kCopyBytes) continue;
    file.write(records.str());
    records.clear();
  }
  file.write(records.str());
  if (file.is_seekable()) file.write(frame.tail(size));
}

}  // namespace ptdecode
