// Encoding perf.data, in the seekable layout or that of a pipe.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "session/perfdata/perf_data.h"

namespace ptdecode {

/// The counterpart of ByteReader.
class ByteWriter {
 public:
  template <class... T>
  ByteWriter& put(const T&... values) {
    static_assert((std::is_trivially_copyable_v<T> && ...));
    (out_.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
    return *this;
  }

  ByteWriter& append(std::string_view bytes) {
    out_.append(bytes);
    return *this;
  }

  ByteWriter& append(Bytes bytes) { return append({reinterpret_cast<const char*>(bytes.data()), bytes.size()}); }

  /// Zeros, up to a multiple of 8 bytes from the start of the record or, outside one, of the output.
  ByteWriter& align();

  /// With a NUL, and aligned.
  ByteWriter& text(std::string_view text) { return append(text).put('\0').align(); }

  /// A string of a feature section: its size, and then the text.
  ByteWriter& sized_text(std::string_view text);

  ByteWriter& begin_record(u32 type, u16 misc = 0);

  /// Throws LimitExceeded if the record is too large for the format.
  void end_record();

  const std::string& str() const { return out_; }
  Bytes bytes() const { return bytes_of(out_); }
  std::vector<u8> vector() const { return {out_.begin(), out_.end()}; }
  void clear() { out_.clear(); }

 private:
  std::string out_;
  size_t record_start_ = 0;
};

/// The fields of a sample up to its period, as far as the attr has them.
void put_sample_start(ByteWriter& out, const perf_event_attr& attr, const Record& record, const SampleFields& fields);

/// The sample id that ends any other record.
void put_sample_id(ByteWriter& out, const perf_event_attr& attr, const Record& record);

/// A record that names the event, if it has ids.
void put_event_name(ByteWriter& out, const Event& event);

std::vector<u8> encode_build_ids(const std::vector<BuildIdEntry>& entries);

/// All that surrounds a recording's records.
class FileFrame {
 public:
  /// The section that names the events is made here, and so is the AUX index if `buffers` has entries. Its offsets
  /// count from the first record.
  FileFrame(std::vector<Event> events, std::map<u32, std::vector<u8>> features, const AuxIndex& buffers = {});

  /// What goes before and after so many bytes of records. The size of the head does not depend on theirs.
  std::string head(u64 data_size) const;
  std::string tail(u64 data_size) const;

  /// In a pipe, everything goes before the records. The AUX index is left out, and so are features that do not fit in a
  /// record.
  std::string pipe_head() const;

 private:
  u64 ids_size() const;
  u64 data_offset() const;

  std::vector<Event> events_;
  std::map<u32, std::vector<u8>> features_;
};

}  // namespace ptdecode
