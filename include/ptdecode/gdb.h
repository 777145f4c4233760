// Showing a recording to gdb, as a process that runs backward and forward. The caller starts gdb.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ptdecode/filter.h"
#include "ptdecode/trace.h"

namespace ptdecode {

/// The first three choose the place as in HistoryOptions. gdb gets the process of the thread that `history` puts first.
struct GdbOptions {
  DecodeOptions decode{};
  Filter filter{};
  std::optional<std::uint64_t> time{};

  /// On x86 gdb holds the history itself, and so gets only so many instructions before the place.
  std::uint64_t instructions = 250'000;
};

/// A stub of gdb's remote protocol. It keeps its Trace open, and tells in the trace's warnings what gdb does not get.
class PTDECODE_API GdbServer {
 public:
  /// Decodes the trace. Throws CannotAnswer if it does not show every branch, if no such thread ran in user space, or
  /// if the program's file is missing.
  explicit GdbServer(const Trace& trace, const GdbOptions& options = {});
  GdbServer(GdbServer&& other) noexcept;
  GdbServer& operator=(GdbServer&& other) noexcept;
  ~GdbServer();

  /// Whether the program is for another kind of processor than this one, which a plain gdb may not know.
  bool is_foreign() const;

  /// Those that make gdb load the program and go to the place. `remote` is what follows `target remote`.
  std::vector<std::string> gdb_arguments(const std::string& remote) const;

  /// Answers gdb through these descriptors until it leaves. Throws std::system_error if one fails.
  void serve(int from_gdb, int to_gdb);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ptdecode
