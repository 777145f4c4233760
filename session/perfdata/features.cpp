#include "session/perfdata/features.h"

#include "session/limits.h"
#include "session/perfdata/format.h"

namespace ptdecode {
namespace {

using namespace perf_file;

std::string take_string(ByteReader& reader) { return std::string(reader.text(reader.read<u32>())); }

bool parse_build_ids(ByteReader reader, Features& features) {
  while (reader.left() != 0) {
    const auto header = reader.read<perf_event_header>();
    if (header.size < kRecordHeaderSize) return false;
    if (!parse_build_id(header.misc, reader.take(header.size - kRecordHeaderSize), features)) return false;
  }
  return true;
}

void parse_event_names(ByteReader& reader, RecordedEvents& events) {
  const auto count = reader.read<u32>();
  const auto attr_size = reader.read<u32>();
  for (u32 position = 0; position < count; ++position) {
    reader.skip(attr_size);
    const u64 id_count = reader.read<u32>();
    std::string name = take_string(reader);
    ByteReader ids(reader.take(id_count * sizeof(u64)));
    if (!reader.ok()) return;
    const size_t index = id_count != 0 ? events.index_of(ids.read<u64>()) : i64{position};
    if (index < events.events().size() && events.events()[index].name.empty()) {
      events.events()[index].name = std::move(name);
    }
  }
}

}  // namespace

bool parse_build_id(u16 misc, Bytes body, Features& features) {
  ByteReader reader(body);
  const auto machine_pid = reader.read<i32>();
  const Bytes field = reader.take(kLongestBuildId + 4);
  const std::string_view path = reader.text(reader.left());
  if (!reader.ok()) return false;
  const u16 mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
  const Bytes id = field.first((misc & kBuildIdHasSize) != 0 ? std::min<size_t>(field[kLongestBuildId], kLongestBuildId)
                                                             : kLongestBuildId);
  if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER) {
    features.guest_build_ids.push_back(
        {std::string(path), {id.begin(), id.end()}, mode == PERF_RECORD_MISC_GUEST_KERNEL, machine_pid});
  } else {
    features.build_ids.push_back({std::string(path), {id.begin(), id.end()}, mode == PERF_RECORD_MISC_KERNEL});
  }
  return true;
}

bool parse_feature(u32 feature, Bytes section, Features& features, RecordedEvents& events) {
  if (section.empty()) return true;
  ByteReader reader(section);
  switch (feature) {
    case kFeatureBuildId: return parse_build_ids(reader, features);
    case kFeatureOsRelease: features.os_release = take_string(reader); break;
    case kFeatureArch: features.arch = take_string(reader); break;
    case kFeatureCpuid: features.cpuid = take_string(reader); break;
    case kFeatureEventDesc: parse_event_names(reader, events); break;
    case kFeatureCpuCount:
      features.cpus_available = reader.read<u32>();
      check_limit(features.cpus_available, kMaxCpus, "cpus");
      break;
    default: break;
  }
  return reader.ok();
}

}  // namespace ptdecode
