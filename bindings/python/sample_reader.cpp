#include "bindings/python/sample_reader.h"

#include <algorithm>
#include <cstring>

namespace ptdecode::python {
namespace {

struct Member {
  std::string_view name;
  size_t size;
  void (*copy)(std::span<const Sample> samples, char* into);
};

template <auto member>
constexpr Member column(std::string_view name) {
  constexpr size_t kSize = sizeof(Sample{}.*member);
  return {name, kSize, [](std::span<const Sample> samples, char* into) {
            for (const Sample& sample : samples) {
              std::memcpy(into, &(sample.*member), kSize);
              into += kSize;
            }
          }};
}

/// 0 for a sample without an operation.
template <auto member>
constexpr Member operation_column(std::string_view name) {
  constexpr size_t kSize = sizeof(Operation{}.*member);
  return {name, kSize, [](std::span<const Sample> samples, char* into) {
            static constexpr Operation kNone;
            for (const Sample& sample : samples) {
              std::memcpy(into, &((sample.operation != nullptr ? *sample.operation : kNone).*member), kSize);
              into += kSize;
            }
          }};
}

constexpr Member kMembers[] = {column<&Sample::kind>("kind"),
                               column<&Sample::length>("length"),
                               column<&Sample::flags>("flags"),
                               column<&Sample::cpu>("cpu"),
                               column<&Sample::pid>("pid"),
                               column<&Sample::tid>("tid"),
                               column<&Sample::time>("time"),
                               column<&Sample::ip>("ip"),
                               column<&Sample::target>("target"),
                               column<&Sample::period>("period"),
                               column<&Sample::payload>("payload"),
                               column<&Sample::space>("space"),
                               column<&Sample::machine_pid>("machine_pid"),
                               column<&Sample::vcpu>("vcpu"),
                               operation_column<&Operation::pc>("operation.pc"),
                               operation_column<&Operation::target>("operation.target"),
                               operation_column<&Operation::previous_target>("operation.previous_target"),
                               operation_column<&Operation::data_address>("operation.data_address"),
                               operation_column<&Operation::physical_address>("operation.physical_address"),
                               operation_column<&Operation::events>("operation.events"),
                               operation_column<&Operation::timestamp>("operation.timestamp"),
                               operation_column<&Operation::context>("operation.context"),
                               operation_column<&Operation::source_code>("operation.source_code"),
                               operation_column<&Operation::total_latency>("operation.total_latency"),
                               operation_column<&Operation::issue_latency>("operation.issue_latency"),
                               operation_column<&Operation::translation_latency>("operation.translation_latency"),
                               operation_column<&Operation::parts>("operation.parts"),
                               operation_column<&Operation::kind>("operation.kind"),
                               operation_column<&Operation::subclass>("operation.subclass"),
                               operation_column<&Operation::source>("operation.source"),
                               operation_column<&Operation::exception_level>("operation.exception_level"),
                               operation_column<&Operation::tag>("operation.tag"),
                               operation_column<&Operation::non_secure>("operation.non_secure")};

// So many samples stay in the first-level cache while each column is taken from them.
constexpr size_t kSlice = 128;

/// The last name that was converted, since the next is mostly the same.
class NameCache {
 public:
  const py::str& get(std::string_view bytes) {
    if (bytes != bytes_) text_ = name(bytes_ = bytes);
    return text_;
  }

 private:
  std::string_view bytes_;
  py::str text_;
};

/// In the order of ptdecode.Operation.
py::object row_of(const Operation* o) {
  if (o == nullptr) return py::none();
  return py::make_tuple(o->pc, o->target, o->previous_target, o->data_address, o->physical_address, o->events,
                        o->timestamp, o->context, o->source_code, o->total_latency, o->issue_latency,
                        o->translation_latency, o->parts, static_cast<int>(o->kind), o->subclass,
                        static_cast<int>(o->source), o->exception_level, o->tag, o->non_secure);
}

}  // namespace

py::list SampleReader::rows() {
  py::list rows;
  NameCache comm;
  NameCache event;
  for (const Sample& s : unlocked([&] { return samples_.next_batch(); })) {
    py::tuple chain(s.call_chain.size());
    for (size_t i = 0; i < s.call_chain.size(); ++i) chain[i] = s.call_chain[i];
    py::tuple branches(s.branch_stack.size());
    for (size_t i = 0; i < s.branch_stack.size(); ++i) {
      branches[i] = py::make_tuple(s.branch_stack[i].from, s.branch_stack[i].to, s.branch_stack[i].flags);
    }
    rows.append(py::make_tuple(static_cast<int>(s.kind), s.length, s.flags, s.cpu, s.pid, s.tid, s.time, s.ip, s.target,
                               s.period, s.payload, static_cast<std::uint64_t>(s.space), comm.get(s.comm),
                               event.get(s.event), chain, branches, row_of(s.operation), s.machine_pid, s.vcpu));
  }
  return rows;
}

size_t SampleReader::fill(const py::dict& columns, size_t capacity) {
  std::vector<std::pair<const Member*, py::buffer_info>> targets;
  for (const auto& [key, array] : columns) {
    const Member* member = std::ranges::find(kMembers, key.cast<std::string>(), &Member::name);
    py::buffer_info buffer = array.cast<py::buffer>().request(true);
    if (member == std::end(kMembers) || buffer.ndim != 1 || static_cast<size_t>(buffer.size) < capacity ||
        static_cast<size_t>(buffer.itemsize) != member->size || buffer.strides[0] != buffer.itemsize) {
      throw py::value_error("a buffer does not fit its column");
    }
    targets.emplace_back(member, std::move(buffer));
  }
  return unlocked([&] {
    size_t filled = 0;
    while (filled < capacity && !(rest_.empty() && (rest_ = samples_.next_batch()).empty())) {
      const auto slice = rest_.first(std::min({rest_.size(), capacity - filled, kSlice}));
      for (const auto& [member, buffer] : targets)
        member->copy(slice, static_cast<char*>(buffer.ptr) + filled * member->size);
      filled += slice.size();
      rest_ = rest_.subspan(slice.size());
    }
    return filled;
  });
}

}  // namespace ptdecode::python
