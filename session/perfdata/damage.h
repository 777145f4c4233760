#pragma once

#include <map>
#include <string>
#include <vector>

#include "decoder/bytes.h"
#include "ptdecode/trouble.h"

namespace ptdecode {

/// The troubles of a reader: one for each kind of damage, however often it occurs.
class DamageLog {
 public:
  enum class Kind : u8 {
    Parts,
    Header,
    End,
    Features,
    Records,
    AuxHeader,
    AuxSize,
    AuxQueue,
    Sample,
    Compression,
    TimeConversion,
    // These cost no trace.
    AuxIndex,
    DeferredChains,
  };

  /// Keeps the first of each kind, and counts the others. `offset` is in the recording.
  void note(Kind kind, std::string cause, u64 offset = kNever) {
    Entry& entry = entries_[kind];
    if (entry.count++ != 0) return;
    entry.first = {kind >= Kind::AuxIndex ? Trouble::Kind::Note : Trouble::Kind::Damage, std::move(cause)};
    if (offset != kNever) entry.first.place = "byte " + std::to_string(offset);
  }

  bool has(Kind kind) const { return entries_.contains(kind); }
  bool empty() const { return entries_.empty(); }

  std::vector<Trouble> troubles() const {
    std::vector<Trouble> all;
    for (const auto& [kind, entry] : entries_) {
      all.push_back(entry.first);
      if (entry.count > 1) all.back().cause += " (and " + std::to_string(entry.count - 1) + " more like it)";
    }
    return all;
  }

 private:
  struct Entry {
    Trouble first;
    u64 count = 0;
  };

  std::map<Kind, Entry> entries_;
};

}  // namespace ptdecode
