#include "session/perfdata/perf_data.h"

#include <stdexcept>

#include "session/perfdata/input.h"
#include "session/perfdata/loader.h"
#include "session/rethrow.h"

namespace ptdecode {

struct PerfData::Impl : RecordingContents {
  template <class Input>
  explicit Impl(const Input& input) {
    DamageLog damage;
    load_recording(*this, load_input(input, storage, damage), damage);
    warnings = damage.lines();
  }

  std::vector<std::string> warnings;
};

std::unique_ptr<PerfData> PerfData::open(const std::string& path) {
  try {
    return std::unique_ptr<PerfData>(new PerfData(std::make_unique<Impl>(path)));
  } catch (const std::runtime_error& error) {
    rethrow_with((path == "-" ? "standard input" : path) + ": " + error.what());
  }
}

std::unique_ptr<PerfData> PerfData::from_memory(Bytes bytes) {
  return std::unique_ptr<PerfData>(new PerfData(std::make_unique<Impl>(bytes)));
}

PerfData::PerfData(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
PerfData::~PerfData() = default;

const std::vector<Event>& PerfData::events() const { return impl_->events.events(); }
const Features& PerfData::features() const { return impl_->features; }
const std::optional<AuxInfo>& PerfData::aux_info() const { return impl_->aux_info; }
const std::optional<TimeConversion>& PerfData::time_conversion() const { return impl_->time_conversion; }
const std::vector<AuxBuffer>& PerfData::aux_buffers() const { return impl_->aux_buffers; }
const ByteSource& PerfData::source() const { return impl_->storage; }
const std::vector<std::string>& PerfData::warnings() const { return impl_->warnings; }

size_t PerfData::record_count() const { return impl_->records.entries().size(); }
u32 PerfData::record_type(size_t number) const { return impl_->records.entries()[number].type(); }
u64 PerfData::record_time(size_t number) const { return impl_->records.entries()[number].time; }

Record PerfData::record(size_t number) const {
  Record record = impl_->records.entries()[number].record();
  impl_->events.identify(record);
  return record;
}

SampleFields PerfData::sample_fields(const Record& record) const {
  if (record.type != PERF_RECORD_SAMPLE || record.event < 0) return {};
  ParsedSample sample = parse_sample(events()[record.event].attr, record.body);
  if (sample.aux_size != 0) {
    const AuxBuffer& buffer = impl_->aux_buffers[impl_->buffer_of_sample.at(record.body.data())];
    sample.fields.aux = impl_->storage.view({buffer.file_offset, buffer.size});
  }
  return sample.fields;
}

size_t PerfData::user_record_count() const { return impl_->user_records.entries().size(); }
Record PerfData::user_record(size_t number) const { return impl_->user_records.entries()[number].record(); }

const std::map<u32, std::vector<u8>>& PerfData::feature_sections() const { return impl_->feature_sections; }

Bytes PerfData::feature_section(u32 feature) const {
  const auto found = impl_->feature_sections.find(feature);
  return found == impl_->feature_sections.end() ? Bytes() : found->second;
}

void PerfData::add_time_marks(const std::vector<u64>& times) {
  if (times.empty()) return;
  for (const u64 time : times) impl_->records.add({}, time);
  impl_->number_records();
}

FileShape PerfData::shape() const { return {impl_->pipe, impl_->data.offset, impl_->data.size}; }

}  // namespace ptdecode
