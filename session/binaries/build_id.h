#pragma once

#include <string>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode {

/// Recorders cut ids to 20 bytes and pad shorter ones with zeros, so neither makes two ids differ.
class BuildId {
 public:
  BuildId() = default;
  explicit BuildId(Bytes bytes);

  /// The GNU build id among ELF notes.
  static BuildId from_notes(Bytes notes);

  explicit operator bool() const { return !hex_.empty(); }
  const std::string& hex() const { return hex_; }
  bool matches(const BuildId& other) const;

  /// The hex forms under which the file may be stored: as given, then without what may be padding.
  std::vector<std::string> spellings() const;

 private:
  std::string hex_;
};

/// The contents of the first ELF note of this owner and type; empty if there is none.
Bytes find_note(Bytes notes, std::string_view owner, u32 type);

/// "ab/cdef" for "abcdef", as .build-id folders have it.
std::string build_id_path(const std::string& hex);

}  // namespace ptdecode
