// The text of what is not about code: Intel PT's events, errors and sideband records.
#pragma once

#include "output/script/plan.h"

namespace ptdecode::script {

/// The body of an MMAP or MMAP2 record.
struct MmapRecord {
  explicit MmapRecord(const Record& record);

  struct {
    i32 pid;
    i32 tid;
    u64 start;
    u64 size;
    u64 offset;
  } range{};
  struct {
    u32 major;
    u32 minor;
    u64 inode;
    u64 generation;
  } file{};
  Bytes build_id;  ///< in place of `file`
  u32 protection = 0;
  u32 flags = 0;
  std::string_view path;
};

/// The `synth` field.
void put_synth(TextBuffer& out, const Batch& batch, const RawSample& sample, const TraceTraits& traits);

/// A sample's raw data as perf synthesizes it, after four bytes that align it; empty for kinds that have none.
std::vector<u8> raw_data_of(const Batch& batch, const RawSample& sample, const TraceTraits& traits);

/// The whole line.
void put_error(TextBuffer& out, const RawSample& error, const Timeline& timeline);

/// From "PERF_RECORD_" to the end of the last line. `task` is the one that `subject_of` gives.
void put_record(TextBuffer& out, const Record& record, Symbolizer& symbolizer, const Task& task);

/// The thread that record `number` is about, with the record applied.
Task subject_of(const Session& session, size_t number);

/// Bit n is set if records of type n are to be printed.
u64 record_types(const ScriptOptions::Events& show);

}  // namespace ptdecode::script
