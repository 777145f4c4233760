// A recording, whatever form it was stored in.
#pragma once

#include <linux/perf_event.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "auxtrace/aux_index.h"
#include "auxtrace/queues/aux_buffer.h"
#include "auxtrace/time_conversion.h"
#include "decoder/flow/stream.h"
#include "ptdecode/trouble.h"

namespace ptdecode {

struct Event {
  perf_event_attr attr{};
  std::string name;  ///< made from the attr if the file has no EVENT_DESC
  std::vector<u64> ids;
  size_t perf_name_size = 0;  ///< of the name that perf makes up if it finds none, and pads all names to; else 0
};

struct BuildIdEntry {
  std::string path;
  std::vector<u8> id;
  bool kernel = false;
  i32 machine_pid = -1;  ///< for a guest's file, the pid of its hypervisor
};

/// The feature sections that matter to decoding.
struct Features {
  std::string arch;
  std::string cpuid;
  std::string os_release;
  u32 cpus_available = 0;
  std::vector<BuildIdEntry> build_ids;
  std::vector<BuildIdEntry> guest_build_ids;
};

/// A record's header and the fields that its sample or sample id gives; absent ones are -1, and time 0.
struct Record {
  u32 type = 0;
  u16 misc = 0;
  Bytes body;  ///< after the 8-byte header; valid as long as the PerfData and `owner`
  u64 file_offset = 0;
  i32 event = -1;  ///< index in `events()`
  i32 pid = -1;
  i32 tid = -1;
  i32 cpu = -1;
  u64 time = 0;
  u64 id = 0;

  /// Samples, switches and deferred call chains are read from the file on demand, and their bodies last only as long as
  /// this. It is null for all other records.
  std::shared_ptr<const u8[]> owner{};

  /// Whether it tells of a guest (virtual machine), whose threads have ids of their own.
  bool is_guests() const {
    const u16 mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    return mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
  }

  /// Whether it tells of the kernel of the host or of a guest.
  bool is_kernels() const {
    const u16 mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    return mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_GUEST_KERNEL;
  }
};

/// The rest of a PERF_RECORD_SAMPLE. Arrays are unaligned, so they stay bytes.
struct SampleFields {
  u64 ip = 0;
  u64 addr = 0;
  u64 period = 0;    ///< the attr's if the sample has none
  Bytes call_chain;  ///< with the user frames, if those were deferred
  Bytes raw;
  Bytes branch_stack;  ///< entries of 24 bytes
  Bytes aux;  ///< not part of the record's body; prefer its AuxBuffer, since touching these bytes makes them resident
  Bytes user_registers;  ///< the ABI, then a word for each register of the attr's mask
  Bytes registers;       ///< likewise, at the interrupt
  u64 weight = 0;
  u64 data_source = 0;
  u64 transaction = 0;
  u64 physical_address = 0;
  u64 data_page_size = 0;
  u64 code_page_size = 0;

  // These keep the bytes above valid.
  std::shared_ptr<const u8[]> owner{};
  std::shared_ptr<const std::vector<u8>> merged_chain{};
};

/// How the file is laid out.
struct FileShape {
  bool pipe = false;
  u64 data_offset = 0;
  u64 data_size = 0;
};

struct AuxInfo {
  u32 type = 0;  ///< PERF_AUXTRACE_*: 1 PT, 2 BTS, 3 CoreSight, 4 Arm SPE
  Bytes priv;
};

/// Immutable and thread-safe once open.
class PerfData {
 public:
  /// `path` names a file or a directory, or is "-" for standard input. Throws BadInput or LimitExceeded
  /// if there is nothing to decode. Whatever else is damaged is skipped and told in `troubles()`.
  static std::unique_ptr<PerfData> open(const std::string& path);

  /// The bytes must outlive the result.
  static std::unique_ptr<PerfData> from_memory(Bytes bytes);

  ~PerfData();

  const std::vector<Event>& events() const;
  const Features& features() const;
  const std::optional<AuxInfo>& aux_info() const;
  const std::optional<TimeConversion>& time_conversion() const;

  /// In file order. Their file offsets are offsets in `source()`.
  const std::vector<AuxBuffer>& aux_buffers() const;
  const ByteSource& source() const;

  /// The AUXTRACE records that were found, and those that the file's own index lists, if it has one.
  const AuxIndex& aux_index() const;
  const std::optional<AuxIndex>& stored_aux_index() const;

  /// The kernel's records (types below 64), numbered in the order in which perf delivers them: by time if they
  /// have one, otherwise as in the file.
  size_t record_count() const;
  Record record(size_t number) const;
  u32 record_type(size_t number) const;

  /// Never falls as `number` rises; 0 for records before the first with a time.
  u64 record_time(size_t number) const;

  SampleFields sample_fields(const Record& record) const;

  /// The recorder's own records (types from 64 on, see format.h) as in the file, without sample ids. Compressed
  /// records are not among them: their contents are, with the file offset of the record that completed them.
  size_t user_record_count() const;
  Record user_record(size_t number) const;

  /// By their bits, unknown ones too. A pipe's feature records and tracing data are among them.
  const std::map<u32, std::vector<u8>>& feature_sections() const;

  /// Empty if there is none.
  Bytes feature_section(u32 feature) const;

  FileShape shape() const;

  const std::vector<Trouble>& troubles() const;
  std::vector<std::string> warnings() const;  ///< their lines

  /// Adds an empty record of type 0 at each time, so that something told outside the recording can happen between
  /// its records. This renumbers them: call it before anything holds a record's number.
  void add_time_marks(const std::vector<u64>& times);

 private:
  struct Impl;
  explicit PerfData(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace ptdecode
