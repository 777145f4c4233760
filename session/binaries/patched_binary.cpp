#include "session/binaries/patched_binary.h"

#include <algorithm>

namespace ptdecode {
namespace {

constexpr u64 kLongestInstruction = 15;

/// How far a window reaches from its patch, if the mapping is larger.
constexpr u64 kReach = 1 << 16;

}  // namespace

PatchedBinary::PatchedBinary(const Mapping& mapping, u64 address, Bytes patch)
    : original_(static_cast<const NamedBinary&>(binary_of(mapping).original())),
      previous_(dynamic_cast<const PatchedBinary*>(mapping.code)),
      patch_offset_(mapping.offset_of(address)),
      patch_(patch.begin(), patch.end()) {
  const u64 inside = std::min(std::max(address, mapping.start), mapping.end);
  const u64 before = std::min(inside - mapping.start, kReach);
  window_offset_ = mapping.offset_of(inside) - before;
  window_size_ = before + std::min(mapping.end - inside, patch.size() + kReach);
}

PatchedBinary::Window PatchedBinary::make_window() const {
  const u64 size = window_size_ + kLongestInstruction;  // the last instruction may reach into the next page
  Window window{std::vector<u8>(size), std::vector<u8>(size)};
  const auto fill = [&](u64 offset, Bytes bytes) {
    for (u64 i = 0; i < bytes.size(); ++i) {
      const u64 at = offset + i - window_offset_;
      if (at >= size || window.known[at] != 0) continue;
      window.bytes[at] = bytes[i];
      window.known[at] = 1;
    }
  };
  for (const PatchedBinary* version = this; version; version = version->previous_) {
    fill(version->patch_offset_, version->patch_);
  }
  for (u64 at = 0; at < size;) {
    const Bytes bytes = original_.peek(window_offset_ + at);
    fill(window_offset_ + at, bytes.first(std::min<u64>(bytes.size(), size - at)));
    at += std::max<u64>(bytes.size(), 1);
  }
  return window;
}

Bytes PatchedBinary::bytes(u64 offset) const {
  for (const PatchedBinary* version = this; version; version = version->previous_) {
    const u64 at = offset - version->window_offset_;
    if (at >= version->window_size_) continue;
    const Window& window = version->window_.get([&] { return version->make_window(); });
    const auto first = window.known.begin() + at;
    if (*first != 0) return Bytes(window.bytes).subspan(at, std::find(first, window.known.end(), 0) - first);
  }
  return original_.bytes(offset);
}

}  // namespace ptdecode
