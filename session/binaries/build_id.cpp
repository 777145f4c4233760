#include "session/binaries/build_id.h"

#include <elf.h>

#include <algorithm>

namespace ptdecode {
namespace {

constexpr size_t kRecordedDigits = 40;

std::string_view significant(std::string_view hex) {
  hex = hex.substr(0, kRecordedDigits);
  return hex.substr(0, hex.find_last_not_of('0') + 1);
}

}  // namespace

BuildId::BuildId(Bytes bytes) {
  if (std::all_of(bytes.begin(), bytes.end(), [](u8 byte) { return byte == 0; })) return;
  for (const u8 byte : bytes) {
    hex_ += "0123456789abcdef"[byte >> 4];
    hex_ += "0123456789abcdef"[byte & 15];
  }
}

Bytes find_note(Bytes notes, std::string_view owner, u32 type) {
  ByteReader reader(notes);
  while (reader.left() > 0) {
    const auto header = reader.read<Elf64_Nhdr>();
    const std::string_view name = reader.text((u64{header.n_namesz} + 3) & ~u64{3});
    const Bytes value = reader.take(header.n_descsz);
    if (reader.ok() && header.n_type == type && name == owner) return value;
    reader.skip(-header.n_descsz & 3);
  }
  return {};
}

BuildId BuildId::from_notes(Bytes notes) { return BuildId(find_note(notes, "GNU", NT_GNU_BUILD_ID)); }

bool BuildId::matches(const BuildId& other) const { return significant(hex_) == significant(other.hex_); }

std::vector<std::string> BuildId::spellings() const {
  if (hex_.empty()) return {};
  std::vector<std::string> all{hex_};
  for (const size_t digits : {32, 16}) {  // MD5 or UUID, and xxHash
    if (digits < hex_.size() && significant(hex_).size() <= digits) all.push_back(hex_.substr(0, digits));
  }
  return all;
}

std::string build_id_path(const std::string& hex) { return hex.substr(0, 2) + "/" + hex.substr(2); }

}  // namespace ptdecode
