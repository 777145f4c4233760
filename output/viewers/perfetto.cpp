// Perfetto's trace.proto: track events on one packet sequence, with interned names.
#include <protozero/pbf_writer.hpp>
#include <unordered_set>

#include "output/text/escape.h"
#include "output/viewers/writers.h"

namespace ptdecode::viewers {
namespace {

using protozero::pbf_writer;

// Field numbers.
constexpr int kPacket = 1;
enum { kTimestamp = 8, kSequence = 10, kEvent, kInterned, kSequenceFlags, kDescriptor = 60 };  // of a packet
enum { kEventType = 9, kNameId, kTrack, kEventName = 23, kValue = 44 };                        // of an event
enum { kUuid = 1, kTrackName, kThread = 4, kParentUuid, kCounterKind = 8 };                    // of a descriptor
enum { kPid = 1, kTid, kThreadName = 5 };                                                      // of a thread
enum { kEventNames = 2, kInternedId = 1, kInternedName = 2 };                                  // of interned data

enum EventType { kBegin = 1, kEnd, kInstant, kCounterValue };
enum SequenceFlag { kStateCleared = 1, kNeedsState = 2 };

class PerfettoEncoder final : public TimelineEncoder {
 public:
  PerfettoEncoder(const FunctionNames& functions, std::string& out) : functions_(functions), trace_(out) {
    start_packet(kStateCleared);
  }

  void describe(const Track& track) override {
    pbf_writer packet = start_packet(0);
    pbf_writer descriptor(packet, kDescriptor);
    descriptor.add_uint64(kUuid, uuid_of(track));
    pbf_writer thread(descriptor, kThread);
    thread.add_int32(kPid, track.pid);
    thread.add_int32(kTid, track.tid);
    thread.add_string(kThreadName, printable_utf8(track.name));
  }

  void begin(const Track& track, u64 time, FunctionId function) override {
    pbf_writer packet = start_packet(kNeedsState);
    if (function >= interned_.size()) interned_.resize(function + 1);
    if (!interned_[function]) {
      interned_[function] = true;
      pbf_writer data(packet, kInterned);
      pbf_writer name(data, kEventNames);
      name.add_uint64(kInternedId, function + 1);
      name.add_string(kInternedName, printable_utf8(functions_[function].name));
    }
    start_event(packet, uuid_of(track), time, kBegin).add_uint64(kNameId, function + 1);
  }

  void end(const Track& track, u64 time) override {
    pbf_writer packet = start_packet(0);
    start_event(packet, uuid_of(track), time, kEnd);
  }

  void instant(const Track& track, u64 time, const char* name) override {
    pbf_writer packet = start_packet(0);
    start_event(packet, uuid_of(track), time, kInstant).add_string(kEventName, name);
  }

  void set(const Track& track, u64 time, ThreadCounter counter, double value) override {
    const u64 uuid = uuid_of(track) | (static_cast<u64>(counter) + 1) << 32;
    if (counters_.insert(uuid).second) {
      pbf_writer packet = start_packet(0);
      pbf_writer descriptor(packet, kDescriptor);
      descriptor.add_uint64(kUuid, uuid);
      descriptor.add_uint64(kParentUuid, uuid_of(track));
      descriptor.add_string(kTrackName, kThreadCounterNames.at(static_cast<size_t>(counter)));
      descriptor.add_message(kCounterKind, std::string());
    }
    pbf_writer packet = start_packet(0);
    start_event(packet, uuid, time, kCounterValue).add_double(kValue, value);
  }

 private:
  static u64 uuid_of(const Track& track) { return u64{track.index} + 1; }

  pbf_writer start_packet(u32 flags) {
    pbf_writer packet(trace_, kPacket);
    packet.add_uint32(kSequence, 1);
    if (flags != 0) packet.add_uint32(kSequenceFlags, flags);
    return packet;
  }

  static pbf_writer start_event(pbf_writer& packet, u64 uuid, u64 time, EventType type) {
    packet.add_uint64(kTimestamp, time);
    pbf_writer event(packet, kEvent);
    event.add_enum(kEventType, type);
    event.add_uint64(kTrack, uuid);
    return event;
  }

  const FunctionNames& functions_;
  pbf_writer trace_;
  std::vector<bool> interned_;
  std::unordered_set<u64> counters_;  ///< the tracks that have been described
};

}  // namespace

std::unique_ptr<TimelineEncoder> make_perfetto_encoder(const FunctionNames& functions, std::string& out) {
  return std::make_unique<PerfettoEncoder>(functions, out);
}

}  // namespace ptdecode::viewers
