#pragma once

#include <map>
#include <string>
#include <vector>

#include "decoder/bytes.h"

namespace ptdecode {

/// The warnings of a reader: one line for each kind of damage, however often it occurs.
class DamageLog {
 public:
  enum class Kind : u8 { Header, End, Features, Records, AuxSize, AuxQueue, Sample, Compression, TimeConversion };

  /// Keeps the first line of each kind, and counts the others.
  void note(Kind kind, std::string line) {
    Entry& entry = entries_[kind];
    if (entry.count++ == 0) entry.line = std::move(line);
  }

  bool has(Kind kind) const { return entries_.contains(kind); }

  std::vector<std::string> lines() const {
    std::vector<std::string> lines;
    for (const auto& [kind, entry] : entries_) {
      lines.push_back(entry.line);
      if (entry.count > 1) lines.back() += " (and " + std::to_string(entry.count - 1) + " more like it)";
    }
    return lines;
  }

 private:
  struct Entry {
    std::string line;
    u64 count = 0;
  };

  std::map<Kind, Entry> entries_;
};

}  // namespace ptdecode
