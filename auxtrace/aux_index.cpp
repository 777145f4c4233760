#include "auxtrace/aux_index.h"

#include <algorithm>

namespace ptdecode {

std::optional<AuxIndex> AuxIndex::parse(Bytes stored) {
  ByteReader reader(stored);
  const u64 count = stored.size() % sizeof(Entry) == 0 ? stored.size() / sizeof(Entry) : reader.read<u64>();
  if (!reader.ok() || count > reader.left() / sizeof(Entry)) return std::nullopt;
  AuxIndex index;
  index.entries_.resize(count);
  for (Entry& entry : index.entries_) entry = reader.read<Entry>();
  std::ranges::stable_sort(index.entries_, {}, &Entry::offset);
  return index;
}

std::vector<u8> AuxIndex::encode(u64 shift) const {
  std::vector<u64> words{entries_.size()};
  for (const Entry& entry : entries_) words.insert(words.end(), {entry.offset + shift, entry.size});
  const Bytes bytes = bytes_of<u64>(words);
  return {bytes.begin(), bytes.end()};
}

std::span<const AuxIndex::Entry> AuxIndex::from(u64 offset) const {
  return {std::ranges::lower_bound(entries_, offset, {}, &Entry::offset), entries_.end()};
}

bool AuxIndex::contains(Entry entry) const {
  const std::span<const Entry> rest = from(entry.offset);
  return !rest.empty() && rest.front() == entry;
}

size_t AuxIndex::count_missing_from(const AuxIndex& other) const {
  return std::ranges::count_if(entries_, [&](Entry entry) { return !other.contains(entry); });
}

}  // namespace ptdecode
