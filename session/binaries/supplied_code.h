#pragma once

#include <map>
#include <mutex>

#include "ptdecode/trace.h"
#include "session/binaries/binary.h"

namespace ptdecode {

/// The code that a user's CodeReader has given, which is kept. Thread-safe.
class SuppliedCode {
 public:
  explicit SuppliedCode(CodeReader reader) : reader_(std::move(reader)) {}

  /// As Code::bytes.
  Bytes bytes(const Binary& binary, u64 offset);

 private:
  std::vector<u8> read(const Binary& binary, u64 offset, size_t size);

  std::mutex mutex_;
  CodeReader reader_;
  std::map<std::pair<const Binary*, u64>, std::vector<u8>> pieces_;  ///< by where they start
};

}  // namespace ptdecode
