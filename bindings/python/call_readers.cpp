#include "bindings/python/call_readers.h"

#include <cstring>
#include <unordered_map>

#include "bindings/python/sample_reader.h"

namespace ptdecode::python {
namespace {

struct CallColumn {
  const char* name;
  void (*append)(std::span<const CallRecord> records, std::string& bytes);
};

template <auto member>
constexpr CallColumn call_column(const char* name) {
  return {name, [](std::span<const CallRecord> records, std::string& bytes) {
            for (const CallRecord& record : records) {
              bytes.append(reinterpret_cast<const char*>(&(record.*member)), sizeof(record.*member));
            }
          }};
}

constexpr std::array kCallColumns{
    call_column<&CallRecord::serial>("serial"),     call_column<&CallRecord::parent>("parent_serial"),
    call_column<&CallRecord::function>("function"), call_column<&CallRecord::number>("number"),
    call_column<&CallRecord::pid>("pid"),           call_column<&CallRecord::tid>("tid"),
    call_column<&CallRecord::cpu>("cpu"),           call_column<&CallRecord::start>("start"),
    call_column<&CallRecord::duration>("duration"), call_column<&CallRecord::self>("self"),
    call_column<&CallRecord::off_cpu>("off_cpu"),   call_column<&CallRecord::untraced>("untraced"),
    call_column<&CallRecord::lost>("lost"),         call_column<&CallRecord::instructions>("instructions"),
    call_column<&CallRecord::whole>("whole"),       call_column<&CallRecord::inlined>("inlined")};

}  // namespace

py::list CallEventReader::rows() {
  // A reader keeps each name at one address.
  std::unordered_map<const char*, py::str> texts;
  const auto text = [&](std::string_view bytes) {
    const auto known = texts.find(bytes.data());
    return known != texts.end() ? known->second : texts[bytes.data()] = name(bytes);
  };
  py::list rows;
  for (const CallEvent& e : unlocked([&] { return events_.next_batch(); })) {
    rows.append(py::make_tuple(e.kind == CallEvent::Kind::Enter, e.flags, e.cpu, e.pid, e.tid, e.stack, e.depth, e.time,
                               e.instructions, text(e.function), text(e.binary)));
  }
  return rows;
}

py::tuple call_columns(const Trace& trace, const CallReaderOptions& options) {
  std::array<std::string, kCallColumns.size()> bytes;
  std::uint32_t function_count = 0;
  const CallRecords records = unlocked([&] {
    CallRecords reader(trace, options);
    for (auto batch = reader.next_batch(); !batch.empty(); batch = reader.next_batch()) {
      for (size_t column = 0; column < bytes.size(); ++column) kCallColumns[column].append(batch, bytes[column]);
      for (const CallRecord& record : batch) function_count = std::max(function_count, record.function + 1);
    }
    return reader;
  });
  py::dict columns;
  for (size_t column = 0; column < bytes.size(); ++column) {
    columns[kCallColumns[column].name] = py::bytes(std::exchange(bytes[column], {}));
  }
  py::list functions;
  py::list binaries;
  for (std::uint32_t function = 0; function < function_count; ++function) {
    functions.append(name(records.function_name(function)));
    binaries.append(name(records.binary_name(function)));
  }
  return py::make_tuple(columns, functions, binaries);
}

}  // namespace ptdecode::python
