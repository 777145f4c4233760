// The exceptions that a program can tell apart. Each is a std::runtime_error whose what() is a line for the user.
// An output that cannot be written throws std::system_error instead.
#pragma once

#include <stdexcept>

#include "ptdecode/api.h"

namespace ptdecode {

/// An input cannot be used at all: it is missing, unreadable, of another kind, or damaged beyond repair.
class PTDECODE_API BadInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An option is malformed, or does not go with another.
class PTDECODE_API BadOption : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The input is sound, but lacks what the question needs, such as times, branches or source lines.
class PTDECODE_API CannotAnswer : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The input is past one of the limits in docs/limits.md.
class PTDECODE_API LimitExceeded : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Something that perf can do and ptdecode cannot. It is thrown before any output.
class PTDECODE_API Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace ptdecode
