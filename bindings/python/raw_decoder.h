#pragma once

#include <pybind11/pybind11.h>

namespace ptdecode::python {

/// Adds the class behind ptdecode.RawDecoder.
void define_raw_decoder(pybind11::module_& module);

}  // namespace ptdecode::python
