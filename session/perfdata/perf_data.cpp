#include "session/perfdata/perf_data.h"

#include <stdexcept>

#include "session/health.h"
#include "session/perfdata/input.h"
#include "session/perfdata/loader.h"
#include "session/rethrow.h"

namespace ptdecode {

struct PerfData::Impl : RecordingContents {
  template <class Input>
  explicit Impl(const Input& input) {
    DamageLog damage;
    load_recording(*this, load_input(input, storage, damage), damage);
    troubles = damage.troubles();
  }

  std::vector<Trouble> troubles;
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
const AuxIndex& PerfData::aux_index() const { return impl_->aux_index; }
const std::optional<AuxIndex>& PerfData::stored_aux_index() const { return impl_->stored_aux_index; }
const std::vector<Trouble>& PerfData::troubles() const { return impl_->troubles; }
std::vector<std::string> PerfData::warnings() const { return lines_of(impl_->troubles); }

size_t PerfData::record_count() const { return impl_->records.size(); }
u32 PerfData::record_type(size_t number) const { return impl_->records.type(number); }
u64 PerfData::record_time(size_t number) const { return impl_->records.time(number); }

Record PerfData::record(size_t number) const {
  Record record = impl_->records.record(number);
  impl_->events.identify(record);
  if (record.type == PERF_RECORD_SAMPLE && record.event < 0) fail_changed_recording();  // opening skips such samples
  return record;
}

SampleFields PerfData::sample_fields(const Record& record) const {
  if (record.type != PERF_RECORD_SAMPLE || record.event < 0) return {};
  ParsedSample sample = parse_sample(events()[record.event].attr, record.body);
  sample.fields.owner = record.owner;
  impl_->deferred_chains.merge(impl_->records, record, sample.fields);
  if (sample.aux_size != 0) {
    const auto found = impl_->buffer_of_sample.find(record.body.data());
    if (found == impl_->buffer_of_sample.end()) fail_changed_recording();
    const AuxBuffer& buffer = impl_->aux_buffers[found->second];
    sample.fields.aux = impl_->storage.view({buffer.file_offset, buffer.size});
  }
  return std::move(sample.fields);
}

size_t PerfData::user_record_count() const { return impl_->user_records.size(); }
Record PerfData::user_record(size_t number) const { return impl_->user_records.record(number); }

const std::map<u32, std::vector<u8>>& PerfData::feature_sections() const { return impl_->feature_sections; }

Bytes PerfData::feature_section(u32 feature) const {
  const auto found = impl_->feature_sections.find(feature);
  return found == impl_->feature_sections.end() ? Bytes() : found->second;
}

void PerfData::add_time_marks(const std::vector<u64>& times) {
  if (times.empty()) return;
  for (const u64 time : times) impl_->records.hold({}, time);
  impl_->number_records();
}

FileShape PerfData::shape() const { return {impl_->pipe, impl_->data.offset, impl_->data.size}; }

}  // namespace ptdecode
