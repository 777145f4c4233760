#include "bindings/python/raw_decoder.h"

#include <pybind11/stl.h>

#include "bindings/python/sample_reader.h"
#include "ptdecode/raw_decoder.h"

namespace ptdecode::python {
namespace {

using Mappings = std::vector<std::tuple<std::string, std::uint64_t, std::uint64_t, std::uint64_t>>;

/// The memory of an object such as bytes, mmap or an array, which cannot move or change its size while this lasts.
class Pinned {
 public:
  Pinned(const py::object& object, int flags) {
    if (PyObject_GetBuffer(object.ptr(), &view_, flags) != 0) throw py::error_already_set();
  }
  ~Pinned() { PyBuffer_Release(&view_); }
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;

  template <class Byte = const std::byte>
  std::span<Byte> bytes() const {
    return {static_cast<Byte*>(view_.buf), static_cast<size_t>(view_.len)};
  }

 private:
  Py_buffer view_{};
};

template <class T>
T narrowed(std::uint64_t value) {
  if (value > std::numeric_limits<T>::max()) throw BadOption("a setting of the raw trace is too large");
  return static_cast<T>(value);
}

/// `protocol` is 0 for Intel PT, and otherwise one more than RawEtm's. `settings` are the members that follow.
RawTrace raw_trace(unsigned protocol, const std::vector<std::uint64_t>& settings, const Mappings& mappings) {
  const auto word = [&](size_t number) { return narrowed<std::uint32_t>(settings.at(number)); };
  RawTrace raw;
  if (protocol == 0) {
    raw.source = RawPt{word(0), word(1), settings.at(2), word(3), word(4), word(5), word(6) != 0};
  } else {
    raw.source = RawEtm{static_cast<RawEtm::Protocol>(protocol - 1),
                        word(0),
                        word(1),
                        word(2),
                        word(3),
                        word(4),
                        word(5),
                        narrowed<std::uint8_t>(word(6))};
  }
  for (const auto& [path, address, size, offset] : mappings) raw.mappings.push_back({path, address, size, offset});
  return raw;
}

/// The reader borrows `read`, because it is copied without the GIL.
OpenOptions reading_with(py::handle read) {
  if (read.is_none()) return {};
  return {.read_code = [read](const CodeRequest& request, std::span<std::byte> into) -> size_t {
    if (request.binary != "[memory]") return 0;
    const py::gil_scoped_acquire lock;
    const Pinned answer(read(request.offset, into.size()), PyBUF_SIMPLE);
    const size_t size = std::min(into.size(), answer.bytes().size());
    std::copy_n(answer.bytes().begin(), size, into.begin());
    return size;
  }};
}

py::tuple plain(const RawOutcome& outcome) {
  py::list gaps;
  for (const RawGap& gap : outcome.gaps) {
    gaps.append(py::make_tuple(static_cast<int>(gap.cause), gap.address, gap.offset));
  }
  return py::make_tuple(outcome.instructions, gaps);
}

py::tuple flow(RawDecoder& decoder, const py::object& trace, const py::function& visit) {
  // It keeps the GIL: making the tuples is nearly all of the work.
  const auto take = [&](const BlockRun& run, std::span<const BasicBlock> blocks) {
    py::list rows;
    for (const BasicBlock& b : blocks) {
      rows.append(py::make_tuple(b.address, b.starts, b.size, b.instructions, b.flags, b.taken));
    }
    visit(run.time, run.after_gap, run.instructions, run.target, rows);
  };
  return plain(decoder.flow(Pinned(trace, PyBUF_SIMPLE).bytes(), take));
}

py::tuple edges(RawDecoder& decoder, const py::object& trace) {
  const Pinned pinned(trace, PyBUF_SIMPLE);
  std::vector<RawEdge> found;
  const RawOutcome outcome = unlocked([&] { return decoder.edges(pinned.bytes(), found); });
  py::list rows;
  for (const RawEdge& edge : found) rows.append(py::make_tuple(edge.from, edge.to, edge.count));
  return py::make_tuple(rows, plain(outcome));
}

py::tuple bitmap(RawDecoder& decoder, const py::object& trace, const py::object& into) {
  const Pinned pinned(trace, PyBUF_SIMPLE);
  const Pinned counters(into, PyBUF_WRITABLE);
  return plain(unlocked([&] { return decoder.bitmap(pinned.bytes(), counters.bytes<std::uint8_t>()); }));
}

}  // namespace

void define_raw_decoder(py::module_& module) {
  // ptdecode.RawDecoder keeps the reader alive, where the garbage collector sees it.
  const auto make = [](unsigned protocol, const std::vector<std::uint64_t>& settings, const Mappings& mappings,
                       const py::object& read) {
    return RawDecoder(raw_trace(protocol, settings, mappings), reading_with(read));
  };
  py::class_<RawDecoder>(module, "RawDecoder")
      .def(py::init(make))
      .def("flow", flow)
      .def("edges", edges)
      .def("bitmap", bitmap)
      .def("invalidate", &RawDecoder::invalidate);
}

}  // namespace ptdecode::python
