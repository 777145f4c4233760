#pragma once

#include "tools/shared_options.h"

namespace ptdecode::tools {

/// The place from which `history` and `gdb` look back: --at, --call, the options that choose threads, and --jobs.
class PlaceChoice {
 public:
  void declare(Options& options);

  /// With the call, if one is chosen.
  DecodeOptions decode_options(const Trace& trace) const;
  std::optional<std::uint64_t> time(const Trace& trace) const;

  Filter filter;

 private:
  DecodeChoice decode_;
  std::string at_;
  std::string call_;
};

}  // namespace ptdecode::tools
