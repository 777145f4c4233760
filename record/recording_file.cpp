#include "record/recording_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <system_error>

#include "auxtrace/queues/ring_records.h"
#include "session/perfdata/storage.h"

namespace ptdecode::recorder {
namespace {

constexpr perf_event_header kRoundRecord{perf_file::kFinishedRound, 0, sizeof kRoundRecord};

template <class T>
Bytes bytes_of_value(const T& value) {
  return bytes_of(std::span(&value, 1));
}

/// Without an offset, at the file's position.
void write_whole(int file, std::optional<u64> offset, Bytes bytes) {
  for (u64 done = 0; done < bytes.size();) {
    const Bytes rest = bytes.subspan(done);
    const ssize_t count =
        offset ? pwrite(file, rest.data(), rest.size(), *offset + done) : write(file, rest.data(), rest.size());
    if (count < 0 && errno != EINTR) throw std::system_error(errno, std::generic_category());
    if (count > 0) done += count;
  }
}

}  // namespace

RecordingFile::RecordingFile(const RecordOutput& output, std::vector<Event> events,
                             std::map<u32, std::vector<u8>> features, bool in_rounds)
    : descriptor_(output.descriptor),
      seekable_(output.seekable),
      in_rounds_(in_rounds),
      events_(std::move(events)),
      features_(std::move(features)) {
  const FileFrame frame(events_, features_);
  std::string head = seekable_ ? frame.head(0) : frame.pipe_head();
  if (seekable_) {
    header_ = load<perf_file::Header>(bytes_of(head).data());
    header_.features = {};
    std::memcpy(head.data(), &header_, sizeof header_);
    for (const Event& event : events_) put_event_name(batch_, event);  // the section with the names may never come
  }
  append(bytes_of(head));
}

void RecordingFile::write_at(u64 offset, Bytes bytes) const {
  write_whole(descriptor_, seekable_ ? std::optional(offset) : std::nullopt, bytes);
}

void RecordingFile::append(Bytes bytes) {
  write_at(size_, bytes);
  size_ += bytes.size();
}

void RecordingFile::write_batch() {
  append(batch_.bytes());
  batch_.clear();
}

void RecordingFile::add_trace(perf_file::Auxtrace header, const AuxExtract& trace) {
  constexpr std::array<u8, kBufferAlignment> kZeros{};
  const u64 padding = -trace.size() % kBufferAlignment;
  header.size = trace.size() + padding;
  header.offset = trace.offset;
  index_.add({size_ + batch_.str().size() - header_.data.offset, perf_file::kRecordHeaderSize + sizeof header});
  batch_.begin_record(perf_file::kAuxtrace).put(header).end_record();
  write_batch();
  for (const Bytes part : trace.parts) append(part);
  append(Bytes(kZeros).first(padding));
}

void RecordingFile::mark_end() {
  write_at(size_, bytes_of_value(kRoundRecord));
  header_.data.size = size_ - header_.data.offset;
  if (seekable_) write_at(0, bytes_of_value(header_));
}

void RecordingFile::end_batch() {
  write_batch();
  if (size_ == batch_start_) return;
  if (seekable_ || in_rounds_) mark_end();
  if (in_rounds_) size_ += sizeof kRoundRecord;  // otherwise the next batch overwrites it
  batch_start_ = size_;
}

void RecordingFile::finish(const std::vector<BuildIdEntry>& build_ids) {
  end_batch();
  if (!seekable_) return;
  features_[perf_file::kFeatureBuildId] = encode_build_ids(build_ids);
  const FileFrame frame(events_, features_, index_);
  const u64 data_size = size_ - header_.data.offset;
  try {
    append(bytes_of(frame.tail(data_size)));
  } catch (const std::system_error&) {
    if (ftruncate(descriptor_, header_.data.offset + header_.data.size + sizeof kRoundRecord) == 0) {
      write_at(header_.data.offset + header_.data.size, bytes_of_value(kRoundRecord));
    }
    throw;
  }
  write_at(0, bytes_of(frame.head(data_size)));
}

void write_private_file(const std::string& path, Bytes contents) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file.get() < 0) throw std::system_error(errno, std::generic_category(), "cannot write " + path);
  try {
    write_whole(file.get(), std::nullopt, contents);
  } catch (const std::system_error& error) {
    unlink(path.c_str());
    throw std::system_error(error.code(), "cannot write " + path);
  }
}

}  // namespace ptdecode::recorder
