// The AUX index: where the AUXTRACE records of a recording are. perf finds the trace of a seekable file only by it.
#pragma once

#include <optional>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode {

class AuxIndex {
 public:
  struct Entry {
    u64 offset = 0;  ///< of the record's header
    u64 size = 0;    ///< of the record, without the trace that follows it

    bool operator==(const Entry&) const = default;
  };

  /// Reads the stored form: the number of entries, and then the entries. simpleperf leaves the number out. Nothing if
  /// the bytes are neither.
  static std::optional<AuxIndex> parse(Bytes stored);

  /// The stored form, with `shift` added to each offset.
  std::vector<u8> encode(u64 shift = 0) const;

  /// Offsets must not fall.
  void add(Entry entry) { entries_.push_back(entry); }

  /// By rising offset.
  std::span<const Entry> entries() const { return entries_; }

  /// Those at `offset` or later.
  std::span<const Entry> from(u64 offset) const;

  bool contains(Entry entry) const;

  /// How many of the entries `other` lacks.
  size_t count_missing_from(const AuxIndex& other) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace ptdecode
