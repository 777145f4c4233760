// Perfetto's trace.proto: track events on one packet sequence, with interned names.
#include <protozero/pbf_writer.hpp>

#include "output/text/escape.h"
#include "output/viewers/writers.h"

namespace ptdecode::viewers {
namespace {

using protozero::pbf_writer;

// Field numbers.
constexpr int kPacket = 1;
enum { kTimestamp = 8, kSequence = 10, kEvent, kInterned, kSequenceFlags, kDescriptor = 60 };  // of a packet
enum { kEventType = 9, kNameId, kTrack, kEventName = 23 };                                     // of an event
enum { kUuid = 1, kThread = 4 };                                                               // of a descriptor
enum { kPid = 1, kTid, kThreadName = 5 };                                                      // of a thread
enum { kEventNames = 2, kInternedId = 1, kInternedName = 2 };                                  // of interned data

enum EventType { kBegin = 1, kEnd, kInstant };
enum SequenceFlag { kStateCleared = 1, kNeedsState = 2 };

class PerfettoEncoder final : public TimelineEncoder {
 public:
  PerfettoEncoder(const FunctionNames& functions, std::string& out) : functions_(functions), trace_(out) {
    start_packet(kStateCleared);
  }

  void describe(const Track& track) override {
    pbf_writer packet = start_packet(0);
    pbf_writer descriptor(packet, kDescriptor);
    descriptor.add_uint64(kUuid, track.index + 1);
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
    start_event(packet, track, time, kBegin).add_uint64(kNameId, function + 1);
  }

  void end(const Track& track, u64 time) override {
    pbf_writer packet = start_packet(0);
    start_event(packet, track, time, kEnd);
  }

  void instant(const Track& track, u64 time, const char* name) override {
    pbf_writer packet = start_packet(0);
    start_event(packet, track, time, kInstant).add_string(kEventName, name);
  }

 private:
  pbf_writer start_packet(u32 flags) {
    pbf_writer packet(trace_, kPacket);
    packet.add_uint32(kSequence, 1);
    if (flags != 0) packet.add_uint32(kSequenceFlags, flags);
    return packet;
  }

  static pbf_writer start_event(pbf_writer& packet, const Track& track, u64 time, EventType type) {
    packet.add_uint64(kTimestamp, time);
    pbf_writer event(packet, kEvent);
    event.add_enum(kEventType, type);
    event.add_uint64(kTrack, track.index + 1);
    return event;
  }

  const FunctionNames& functions_;
  pbf_writer trace_;
  std::vector<bool> interned_;
};

}  // namespace

std::unique_ptr<TimelineEncoder> make_perfetto_encoder(const FunctionNames& functions, std::string& out) {
  return std::make_unique<PerfettoEncoder>(functions, out);
}

}  // namespace ptdecode::viewers
