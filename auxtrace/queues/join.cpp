#include "auxtrace/queues/join.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <map>

#include "auxtrace/queues/ring_records.h"

namespace ptdecode {
namespace {

/// One of the kernel's rings, and all that the recording has of it.
struct Ring {
  std::vector<const AuxBuffer*> buffers;
  std::vector<AuxRecord> records;
};

/// By the recorder's number for a ring or, since AUX records do not have that, by its cpu or else its thread.
using Rings = std::map<std::pair<i64, i32>, Ring>;

Ring* ring_of(Rings& rings, const AuxRecord& record) {
  auto found = rings.find({record.cpu, -1});
  if (found == rings.end()) found = rings.find({-1, record.tid});
  if (found == rings.end() && rings.size() == 1 && rings.begin()->first.first == -1) found = rings.begin();
  return found == rings.end() ? nullptr : &found->second;
}

/// Adds the new part of each buffer of one ring.
class RingJoiner {
 public:
  RingJoiner(const ByteSource& source, const JoinRules& rules, const RingRecords& records, JoinCounts& counts)
      : source_(source), rules_(rules), records_(records), counts_(counts) {}

  void add(const AuxBuffer& buffer) {
    const bool by_contents = rules_.snapshots && rules_.find_overlap;
    const BufferOverlap overlap = by_contents ? compare_contents(buffer) : compare_places(buffer);
    if (overlap.new_from >= buffer.size) return;

    AuxPiece piece{&buffer, buffer.file_offset + overlap.new_from, buffer.size - overlap.new_from};
    if (!pieces_.empty()) {
      const u64 padding = std::min(overlap.padding, pieces_.back().size);
      piece.padding_before = pieces_.back().padding_before + padding;
      if (!overlap.continues) piece.join = records_.overwrites() ? AuxPiece::Join::AfterGap : AuxPiece::Join::AfterLoss;
      if (piece.join == AuxPiece::Join::AfterLoss) hole_bytes_ += buffer.offset - ring_end_;
      pieces_.back().size -= padding;
      if (pieces_.back().size == 0) pieces_.pop_back();
    }
    pieces_.push_back(piece);
    ring_end_ = buffer.offset + buffer.size;
    earlier_.swap(later_);
  }

  std::vector<AuxPiece>& pieces() { return pieces_; }
  u64 hole_bytes() const { return hole_bytes_; }

 private:
  BufferOverlap compare_contents(const AuxBuffer& buffer) {
    later_.resize(buffer.size);
    source_.read(buffer.file_offset, later_);
    if (rules_.has_sync_point && !rules_.has_sync_point(later_)) {
      ++counts_.skipped_snapshots;
      counts_.skipped_bytes += buffer.size;
    }
    return pieces_.empty() ? BufferOverlap{} : rules_.find_overlap(earlier_, later_);
  }

  /// A buffer's place in the ring tells the true size of the one before it, and whether any is missing.
  BufferOverlap compare_places(const AuxBuffer& buffer) const {
    if (pieces_.empty()) return {};
    if (buffer.offset > ring_end_) return {0, buffer.offset - ring_end_ < rules_.record_size};
    const u64 shared = ring_end_ - buffer.offset;
    if (shared < kBufferAlignment) return {0, true, shared};
    if (!records_.overwrites()) return {0, true, 0};  // nothing is drained twice, so the place is wrong
    const u64 padding = records_.padding_at(ring_end_);
    return {shared - padding, true, padding};
  }

  const ByteSource& source_;
  const JoinRules& rules_;
  const RingRecords& records_;
  JoinCounts& counts_;
  std::vector<AuxPiece> pieces_;
  std::vector<u8> earlier_;
  std::vector<u8> later_;
  u64 ring_end_ = 0;  ///< of the last buffer, with its padding
  u64 hole_bytes_ = 0;
};

AuxQueue join_ring(const ByteSource& source, const Ring& ring, const JoinRules& rules, JoinCounts& counts) {
  RingRecords records(ring.records, rules);
  RingJoiner joiner(source, rules, records, counts);
  for (const AuxBuffer* buffer : ring.buffers) joiner.add(*buffer);
  AuxQueue queue{ring.buffers.front()->cpu, ring.buffers.front()->tid, records.ring_flags(),
                 rules.cut_at_records ? records.cut(joiner.pieces()) : std::move(joiner.pieces())};
  counts.odd_records += records.odd_records();
  // Records announce the trace of a hole too, unless they were lost with it.
  if (!records.overwrites()) counts.missing_bytes += std::max(joiner.hole_bytes(), records.unmet_bytes());
  return queue;
}

}  // namespace

JoinedTrace join_buffers(const ByteSource& source, std::span<const AuxBuffer> buffers,
                         std::span<const AuxRecord> records, const JoinRules& rules) {
  Rings rings;
  for (const AuxBuffer& buffer : buffers) {
    const Rings::key_type by_owner{buffer.cpu, buffer.cpu == -1 ? buffer.tid : -1};
    if (buffer.size != 0)
      rings[rules.cut_at_records ? by_owner : Rings::key_type{buffer.queue, 0}].buffers.push_back(&buffer);
  }

  JoinedTrace joined;
  for (const AuxRecord& record : rules.cut_at_records ? records : records.first(0)) {
    if (Ring* ring = ring_of(rings, record)) {
      ring->records.push_back(record);
    } else if ((record.flags & PERF_AUX_FLAG_OVERWRITE) == 0) {
      joined.counts.missing_bytes += record.size;
    }
  }
  for (const auto& [key, ring] : rings) {
    AuxQueue queue = join_ring(source, ring, rules, joined.counts);
    if (!queue.pieces.empty()) joined.queues.push_back(std::move(queue));
  }
  return joined;
}

}  // namespace ptdecode
