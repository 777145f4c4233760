// The parts of the perf.data format that linux/perf_event.h does not define.
#pragma once

#include <array>

#include "decoder/bytes.h"

namespace ptdecode::perf_file {

inline constexpr u64 kMagic = 0x32454c4946524550;  // "PERFILE2"
inline constexpr u64 kPipeHeaderSize = 16;
inline constexpr u64 kRecordHeaderSize = 8;

/// A record of the kernel that older headers lack, and the bits among an attr's flags that ask for it.
inline constexpr u32 kCallchainDeferred = 22;
inline constexpr u64 kDeferCallchainFlags = u64{3} << 38;

/// The records that the recorder writes itself.
enum UserRecord : u32 {
  kFirstUserRecord = 64,
  kHeaderAttr = 64,
  kTracingData = 66,
  kBuildId = 67,
  kFinishedRound = 68,
  kIdIndex = 69,
  kAuxtraceInfo = 70,
  kAuxtrace = 71,
  kAuxtraceError = 72,
  kThreadMap = 73,
  kCpuMap = 74,
  kEventUpdate = 78,
  kTimeConv = 79,
  kHeaderFeature = 80,
  kCompressed = 81,
  kFinishedInit = 82,
  kCompressed2 = 83,
};

enum Feature : u32 {
  kFeatureTracingData = 1,
  kFeatureBuildId = 2,
  kFeatureOsRelease = 4,
  kFeatureArch = 6,
  kFeatureCpuCount = 7,
  kFeatureCpuid = 9,
  kFeatureEventDesc = 12,
  kFeatureBranchStack = 15,
  kFeatureGroupDesc = 17,
  kFeatureAuxtrace = 18,
  kFeatureSampleTime = 21,
  kFeatureDirFormat = 24,
  kFeatureCompressed = 27,
  kLastKnownFeature = 31,
  kFeatureCount = 256,
};

/// A bit of `branch_sample_type` since Linux 6.8: a word for each branch follows the stack.
inline constexpr u64 kSampleBranchCounters = u64{1} << 19;

/// The kind of EVENT_UPDATE record that names an event.
inline constexpr u64 kUpdateName = 2;

/// In a build-id entry: the longest id, and the `misc` bit that says that the byte after it is the id's size.
inline constexpr size_t kLongestBuildId = 20;
inline constexpr u16 kBuildIdHasSize = 1 << 15;

enum AuxType : u32 { kAuxIntelPt = 1, kAuxIntelBts = 2, kAuxCoreSight = 3, kAuxArmSpe = 4 };

struct Section {
  u64 offset = 0;
  u64 size = 0;

  bool fits(u64 file_size) const { return offset <= file_size && size <= file_size - offset; }
};

struct Header {
  u64 magic = kMagic;
  u64 size = sizeof(Header);
  u64 attr_size = 0;  ///< of an attr and the Section of its ids
  Section attrs;
  Section data;
  Section event_types;
  std::array<u64, kFeatureCount / 64> features{};

  bool has(u32 feature) const { return (features[feature / 64] >> feature % 64 & 1) != 0; }
};

/// The body of an AUXTRACE record. The trace follows the record.
struct Auxtrace {
  u64 size = 0;
  u64 offset = 0;
  u64 reference = 0;
  u32 queue = 0;
  i32 tid = -1;
  i32 cpu = -1;
  u32 reserved = 0;
};

struct IdIndexEntry {
  u64 id = 0;
  u64 queue = 0;
  i64 cpu = -1;
  i64 tid = -1;
};

/// If any event is a guest's, the entries are followed by one of these for each.
struct IdIndexGuest {
  i64 machine_pid = 0;
  i64 vcpu = -1;
};

}  // namespace ptdecode::perf_file
