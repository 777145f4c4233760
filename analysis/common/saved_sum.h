// What saved counts and saved stacks share: the frame of their files, and the rule that a recording counts once.
//
//   magic, version, the recordings, the sum's own data, a hash of all that
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "session/perfdata/writer.h"

namespace ptdecode::saved {

/// The hash of each recording in a sum, and the hash of what it added.
using Recordings = std::map<std::string, std::string>;

struct Format {
  std::string_view magic;
  u32 version;
  std::string_view name;  ///< as `export --format` takes it
};

/// Whether a file, "-" or a shell's pipe starts with the magic. It consumes nothing.
bool has_magic(const Format& format, const std::string& path);

/// All bytes, or only the first few if they are not the magic. "-" is standard input.
std::string read_file(const Format& format, const std::string& path);

std::string encode(const Format& format, const Recordings& recordings,
                   const std::function<void(ByteWriter&)>& put_data);

/// `take_data` returns false if it finds damage. Throws BadInput, with `name` and the cause.
Recordings decode(const Format& format, std::string_view bytes, const std::string& name,
                  const std::function<bool(ByteReader&)>& take_data);

void put_text(ByteWriter& out, std::string_view text);
std::string take_text(ByteReader& in);

/// Calls `read_one` for each element of a list. False if the list is cut, or an element is refused.
template <class Reader>
bool read_list(ByteReader& in, Reader&& read_one) {
  for (u64 left = in.read<u64>(); left != 0; --left) {
    if (!read_one() || !in.ok()) return false;
  }
  return in.ok();
}

/// The hashes in hex, sorted.
std::vector<std::string> names_of(const Recordings& recordings);

/// What becomes of a sum when another is merged into it.
enum class Merging { Stays, IsReplaced, Adds };

/// Throws BadInput if the two share some recordings and each has others too, or if they saw one differently.
Merging plan_merge(const Format& format, const Recordings& own, const Recordings& other);

struct SumFile {
  std::string path;
  Recordings recordings;
};

/// The indexes of files that have no recording in common, and together have all. Throws BadInput if there are none.
std::vector<size_t> choose_disjoint(const std::vector<SumFile>& files);

bool can_be_read_again(const std::string& path);

/// Merges files with one in memory at a time. `skip` is told why a file cannot be loaded.
template <class Sum, class RecordingsOf>
Sum load_all(const std::vector<std::string>& paths, const std::function<void(const std::string&)>& skip,
             const RecordingsOf& recordings_of) {
  std::vector<SumFile> files;
  std::map<size_t, Sum> kept;
  for (const std::string& path : paths) {
    try {
      Sum loaded = Sum::load(path);
      files.push_back({path, recordings_of(loaded)});
      if (!can_be_read_again(path)) kept.emplace(files.size() - 1, std::move(loaded));
    } catch (const std::runtime_error& error) {
      skip(error.what());
    }
  }
  Sum all;
  for (const size_t index : choose_disjoint(files)) {
    all.merge(kept.contains(index) ? std::move(kept.at(index)) : Sum::load(files[index].path));
  }
  return all;
}

}  // namespace ptdecode::saved
