// What all functions of the C interface do at its edge.
#pragma once

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "ptdecode/c_api.h"
#include "ptdecode/trace.h"

struct ptdecode_trace {
  ptdecode::Trace trace;
};

namespace ptdecode::c {

/// In a handler of std::exception: describes it in `error`, which may be null.
void describe_exception(ptdecode_error* error);

/// Returns what `work` does or, if it throws, `failure`.
template <class Result, class Work>
Result guarded(ptdecode_error* error, Result failure, const Work& work) {
  try {
    return work();
  } catch (const std::exception&) {
    describe_exception(error);
    return failure;
  }
}

template <class T>
T* required(T* argument, const char* name) {
  if (argument == nullptr) throw std::invalid_argument(std::string(name) + " is NULL");
  return argument;
}

/// A copy of options that a caller of any version gave. Members that it did not know are zero.
template <class Options>
Options read_options(const Options* given) {
  Options options{};
  if (given == nullptr) return options;
  if (given->size < sizeof given->size) throw std::invalid_argument("the `size` of the options is not set");
  const auto* bytes = reinterpret_cast<const char*>(given);
  const size_t known = std::min(given->size, sizeof options);
  if (std::any_of(bytes + known, bytes + given->size, [](char byte) { return byte != 0; })) {
    throw std::invalid_argument("an option is set that this version of ptdecode does not have");
  }
  std::memcpy(&options, given, known);
  return options;
}

/// The C++ forms of arguments. They throw std::invalid_argument.
std::span<const std::byte> buffer(const void* bytes, size_t size);
OpenOptions open_options(const ptdecode_open_options* given);
RawTrace raw_trace(const ptdecode_raw* given);

inline DecodeOptions decode_options(const ptdecode_decode_options& c, const std::atomic<bool>& cancel) {
  DecodeOptions options{.jobs = c.jobs, .cancel = &cancel};
  if (c.first_time != 0 || c.last_time != 0)
    options.times = {{c.first_time, c.last_time != 0 ? c.last_time : UINT64_MAX}};
  return options;
}

}  // namespace ptdecode::c
