// `record --probe`.
#pragma once

#include <optional>
#include <string>

#include "tools/command.h"

namespace ptdecode::tools {

class ProbeRecording {
 public:
  void declare(Options& options);
  bool chosen() const { return server_.has_value(); }

  /// `output` is empty, and `seconds` 0, if not given. Returns the exit status.
  int run(const std::string& output, double seconds) const;

 private:
  std::optional<std::string> server_;
};

}  // namespace ptdecode::tools
