#include "session/formats/etm_units.h"

#include <fmt/format.h>

#include <array>
#include <stdexcept>

#include "ptdecode/errors.h"

namespace ptdecode {
namespace {

constexpr u64 kNewestVersion = 2;
constexpr u64 kVirtualTimestamps = 1;
constexpr u32 kHardwareIdRecord = 21;  // PERF_RECORD_AUX_OUTPUT_HW_ID

[[noreturn]] void refuse(std::string_view why) {
  throw BadInput(fmt::format("the CoreSight settings (AUXTRACE_INFO) {}", why));
}

}  // namespace

EtmUnits::EtmUnits(const PerfData& data) {
  const std::optional<AuxInfo>& info = data.aux_info();
  ByteReader words(info ? info->priv : Bytes{});
  const auto version = words.read<u64>();
  const auto cpus = words.read<u32>();
  pmu_ = words.read<u32>();
  snapshots_ = words.read<u64>() != 0;
  if (!words.ok()) refuse("are cut short");
  if (version > kNewestVersion) refuse(fmt::format("have version {}; the newest known is {}", version, kNewestVersion));
  if (cpus == 0) refuse("name no cpu");
  for (u32 i = 0; i < cpus; ++i) read_unit(words, version);
  read_hardware_ids(data);
}

void EtmUnits::read_unit(ByteReader& words, u64 version) {
  const auto magic = words.read<u64>();
  etm::Unit unit;
  unit.cpu = static_cast<i32>(words.read<u64>());
  const u64 required = magic == kEtmV3Magic ? 4 : magic == kEtmV4Magic ? 7 : 8;
  const u64 count = version == 0 ? required : words.read<u64>();
  ByteReader block(words.take(std::min<u64>(count, words.left() + 1) * sizeof(u64)));
  if (!words.ok() || count < required) refuse("are cut short");
  if (magic != kEtmV3Magic && magic != kEtmV4Magic && magic != kEteMagic) refuse("name an unknown kind of trace unit");

  std::array<u32, 8> registers{};
  for (u64 i = 0; i < required; ++i) registers[i] = block.read<u64>();
  virtual_timestamps_ &= magic != kEtmV3Magic && block.read<u64>() == kVirtualTimestamps;
  unit.config = registers[0];
  if (magic == kEtmV3Magic) {
    unit.idr1 = registers[2];
    unit.idr0 = registers[3];
    unit.protocol = v3_protocol_of(unit.idr0);
  } else {
    unit.protocol = magic == kEtmV4Magic ? etm::Protocol::EtmV4 : etm::Protocol::Ete;
    unit.idr0 = registers[2];
    unit.idr1 = registers[3];
    unit.idr2 = registers[4];
    unit.idr8 = registers[5];
    unit.devarch = registers[7];
  }
  cpu_of_id_.try_emplace(registers[1] & 0x7f, unit.cpu);
  unit_of_cpu_.try_emplace(unit.cpu, units_.size());
  units_.push_back(unit);
}

void EtmUnits::read_hardware_ids(const PerfData& data) {
  std::map<u8, i32> given;
  for (size_t number = 0; number < data.record_count(); ++number) {
    if (data.record_type(number) != kHardwareIdRecord) continue;
    const Record record = data.record(number);
    const auto word = ByteReader(record.body).read<u64>();
    if (word >> 60 != 0) continue;  // a later major version
    const u8 id = word & 0x7f;
    given.try_emplace(id, record.cpu);
    if (word >> 56 == 0 || record.cpu == -1) continue;
    const auto sink = static_cast<u32>(word >> 8);
    sink_of_cpu_[record.cpu] = sink;
    cpu_of_sink_id_.try_emplace({sink, id}, record.cpu);
  }
  if (!given.empty()) cpu_of_id_ = std::move(given);  // the header's ids are then only placeholders
}

const etm::Unit& EtmUnits::of_cpu(i32 cpu) const {
  const auto found = unit_of_cpu_.find(cpu);
  return units_[found == unit_of_cpu_.end() ? 0 : found->second];
}

const etm::Unit* EtmUnits::of_id(u8 id, i32 cpu) const {
  if (const auto sink = sink_of_cpu_.find(cpu); sink != sink_of_cpu_.end()) {
    const auto found = cpu_of_sink_id_.find({sink->second, id});
    return found == cpu_of_sink_id_.end() ? nullptr : &of_cpu(found->second);
  }
  const auto found = cpu_of_id_.find(id);
  return found == cpu_of_id_.end() ? nullptr : &of_cpu(found->second);
}

}  // namespace ptdecode
