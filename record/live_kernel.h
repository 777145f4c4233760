// The running kernel's code.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "session/binaries/kcore.h"

namespace ptdecode::recorder {

class LiveKernel {
 public:
  struct Part {
    std::string name;  ///< as an MMAP record has it
    u64 start = 0;
    u64 size = 0;
  };

  LiveKernel();

  /// The image, and then the modules. None if their addresses are hidden from this process.
  const std::vector<Part>& parts() const { return parts_; }

  bool can_read_code() const { return kcore_ != nullptr && !parts_.empty(); }

  /// Makes `folder`, with what `perf record --kcore` puts in kcore_dir. Throws std::system_error.
  void save(const std::string& folder) const;

 private:
  void read_code() const;

  std::string kallsyms_;
  std::string modules_;
  std::vector<Part> parts_;
  std::unique_ptr<Kcore> kcore_;
};

}  // namespace ptdecode::recorder
