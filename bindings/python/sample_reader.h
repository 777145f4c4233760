#pragma once

#include <pybind11/pybind11.h>

#include "ptdecode/samples.h"

namespace ptdecode::python {

namespace py = pybind11;

/// Returns what `work` does, which runs without the GIL.
template <class Work>
auto unlocked(const Work& work) {
  const py::gil_scoped_release unlock;
  return work();
}

/// As os.fsdecode: names need not be UTF-8.
inline py::str name(std::string_view bytes) {
  return py::reinterpret_steal<py::str>(PyUnicode_DecodeFSDefaultAndSize(bytes.data(), std::ssize(bytes)));
}

/// Hands samples to Python. The generator that owns it keeps two threads from using it at once.
class SampleReader {
 public:
  SampleReader(const Trace& trace, const SampleOptions& options) : samples_(trace, options) {}

  /// The next samples, as tuples in the order of ptdecode.Sample; none at the end.
  py::list rows();

  /// Copies up to `capacity` samples into buffers that are keyed by member. Returns how many: fewer only at the end.
  size_t fill(const py::dict& columns, size_t capacity);

 private:
  Samples samples_;
  std::span<const Sample> rest_;
};

}  // namespace ptdecode::python
