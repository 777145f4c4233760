// Wrapping trace that has no perf.data, and its code, into a bundle.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ptdecode/raw.h"

namespace ptdecode {

struct ImportOptions {
  struct Etm {
    std::vector<std::string> registers{};  ///< each NAME=VALUE
    unsigned trace_id = 0;                 ///< as in RawEtm
  };
  struct Spe {
    std::uint64_t midr = 0;
  };
  struct Snapshot {};

  /// For an ELF file, the address is that of its first segment, and none means where it was linked.
  struct CodeFile {
    std::string path;
    std::optional<std::uint64_t> address;
  };

  std::string trace{};  ///< a file, "-", or a snapshot's folder or snapshot.ini
  std::variant<RawPt, Etm, Spe, Snapshot> format{};
  std::vector<CodeFile> elf_files{};  ///< in these two, a later one replaces an earlier one where they overlap
  std::vector<CodeFile> memory{};
};

struct ImportResult {
  bool has_instructions = false;      ///< any of the trace decodes
  std::vector<std::string> warnings;  ///< what was left out, or does not decode
};

/// Throws BadInput or BadOption, and std::system_error if writing fails; a file at `output` is then left as it was.
ImportResult import_trace(const ImportOptions& options, const std::string& output);

/// Decimal, or hexadecimal after 0x, as registers and addresses are written.
std::optional<std::uint64_t> parse_import_number(std::string_view text);

}  // namespace ptdecode
