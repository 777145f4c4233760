#pragma once

#include <string>

#include "ptdecode/errors.h"

namespace ptdecode {

/// In a handler of std::runtime_error: throws an exception of the same public type with `line` for its message. One of
/// no public type becomes BadInput, since the callers add the name of the input that they were reading.
[[noreturn]] inline void rethrow_with(const std::string& line) {
  try {
    throw;
  } catch (const BadOption&) {
    throw BadOption(line);
  } catch (const CannotAnswer&) {
    throw CannotAnswer(line);
  } catch (const LimitExceeded&) {
    throw LimitExceeded(line);
  } catch (const Unsupported&) {
    throw Unsupported(line);
  } catch (const std::runtime_error&) {
    throw BadInput(line);
  }
}

}  // namespace ptdecode
