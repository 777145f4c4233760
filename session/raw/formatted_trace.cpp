#include "session/raw/formatted_trace.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

namespace ptdecode {
namespace {

using etm::kFrameSize;

// No frame can hold either: 0xff in an even byte would be the reserved id 0x7f.
constexpr std::array<u8, 4> kFrameSync{0xff, 0xff, 0xff, 0x7f};
constexpr u16 kHalfSync = 0x7fff;

constexpr u8 kFirstReservedId = 0x70;

/// Its place, or the size.
size_t find_frame_sync(Bytes bytes, size_t from) {
  if (from >= bytes.size()) return bytes.size();
  const void* const found = memmem(&bytes[from], bytes.size() - from, kFrameSync.data(), kFrameSync.size());
  return found == nullptr ? bytes.size() : static_cast<const u8*>(found) - bytes.data();
}

/// In memory, frame syncs come only four at a time, in the place of a frame, where Linux marks that a sink wrapped.
bool is_port_capture(Bytes bytes) {
  for (size_t at = find_frame_sync(bytes, 0); at != bytes.size(); at = find_frame_sync(bytes, at + kFrameSize)) {
    if (at % kFrameSize != 0 || bytes.size() - at < kFrameSize) return true;
    for (size_t word = 0; word < kFrameSize; word += kFrameSync.size()) {
      if (!std::ranges::equal(bytes.subspan(at + word, kFrameSync.size()), kFrameSync)) return true;
    }
  }
  return false;
}

}  // namespace

FormattedTrace::FormattedTrace(Bytes bytes) {
  if (is_port_capture(bytes)) {
    take_port_capture(bytes);
    bytes = port_frames_;
  }
  skip(bytes.last(bytes.size() % kFrameSize));
  source_ = MemorySource(bytes);
  skipped_bytes_ += frames_.add(0, bytes.size());
}

void FormattedTrace::skip(Bytes bytes) {
  if (std::ranges::any_of(bytes, [](u8 byte) { return byte != 0; })) skipped_bytes_ += bytes.size();
}

void FormattedTrace::take_port_capture(Bytes capture) {
  size_t sync = find_frame_sync(capture, 0);
  skip(capture.first(sync));
  while (sync != capture.size()) {
    const size_t begin = sync + kFrameSync.size();
    const size_t whole = port_frames_.size();
    sync = find_frame_sync(capture, begin);
    for (size_t at = begin; at < sync; at += sizeof(u16)) {
      const Bytes half = capture.subspan(at, std::min(sizeof(u16), sync - at));
      if (half.size() < sizeof(u16) || load<u16>(half.data()) != kHalfSync) {
        port_frames_.insert(port_frames_.end(), half.begin(), half.end());
      }
    }
    if (sync == capture.size() || port_frames_.size() % kFrameSize == 0) continue;

    // The probe lost bytes somewhere since the last sync, so none of those frames can be trusted.
    skip(Bytes(port_frames_).subspan(whole));
    port_frames_.resize(whole);
    while (port_frames_.size() < whole + kFrameSize) {
      port_frames_.insert(port_frames_.end(), kFrameSync.begin(), kFrameSync.end());
    }
  }
}

std::vector<u8> FormattedTrace::ids() const {
  std::set<u8> found;
  for (const etm::Slab& slab : frames_.slabs()) {
    for (const etm::Share& share : slab.shares) found.insert(share.id);
  }
  return {found.begin(), found.lower_bound(kFirstReservedId)};
}

SourceTrace FormattedTrace::of_source(u8 id) const {
  SourceTrace trace{.skipped_bytes = skipped_bytes_};
  bool broken = false;
  for (size_t number = 0; number < frames_.slabs().size(); ++number) {
    const etm::Slab& slab = frames_.slabs()[number];
    broken |= slab.after_barrier;
    const auto share = std::ranges::find(slab.shares, id, &etm::Share::id);
    if (share == slab.shares.end()) continue;
    const size_t size = trace.bytes.size();
    if (std::exchange(broken, false) && size != 0) trace.breaks.push_back(size);
    trace.bytes.resize(size + share->size);
    frames_.read(number, id, 0, std::span(trace.bytes).subspan(size));
  }
  return trace;
}

std::vector<u8> without_dstream_footers(Bytes capture) {
  constexpr size_t kBlockSize = 512;
  constexpr size_t kFooterSize = 8;
  std::vector<u8> bytes;
  for (size_t at = 0; at < capture.size(); at += kBlockSize) {
    const Bytes trace = capture.subspan(at, std::min(kBlockSize - kFooterSize, capture.size() - at));
    bytes.insert(bytes.end(), trace.begin(), trace.end());
  }
  return bytes;
}

}  // namespace ptdecode
