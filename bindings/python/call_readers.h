#pragma once

#include <pybind11/pybind11.h>

#include "ptdecode/call_readers.h"

namespace ptdecode::python {

namespace py = pybind11;

/// Hands enter and leave events to Python. The generator that owns it keeps two threads from using it at once.
class CallEventReader {
 public:
  CallEventReader(const Trace& trace, const CallReaderOptions& options) : events_(trace, options) {}

  /// The next events, as tuples in the order of ptdecode.CallEvent; none at the end.
  py::list rows();

 private:
  CallEvents events_;
};

/// Every call, as the bytes of an array for each member of CallRecord, by its name, and the name and the binary of each
/// function, by its number in the array "function".
py::tuple call_columns(const Trace& trace, const CallReaderOptions& options);

}  // namespace ptdecode::python
