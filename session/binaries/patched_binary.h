#pragma once

#include "session/binaries/lazy.h"
#include "session/binaries/named_binary.h"

namespace ptdecode {

/// A version of a binary in which some bytes were overwritten, as the kernel does to its own text.
class PatchedBinary final : public Binary {
 public:
  /// What `mapping` holds, which may be patched already, with `patch` at `address`.
  PatchedBinary(const Mapping& mapping, u64 address, Bytes patch);

  Bytes bytes(u64 offset) const override;

  const Binary& original() const override { return original_; }
  const std::string& name() const override { return original_.name(); }
  const std::string& short_name() const override { return original_.short_name(); }
  bool is_kernel() const override { return original_.is_kernel(); }
  Symbol symbol(u64 offset) const override { return original_.symbol(offset); }
  u64 link_address(u64 offset) const override { return original_.link_address(offset); }
  std::vector<SourceLine> lines(u64 offset) const override { return original_.lines(offset); }
  std::optional<u64> offset_of(u64 address) const override { return original_.offset_of(address); }
  Function function(u64 offset) const override { return original_.function(offset); }
  std::vector<Function> functions() const override { return original_.functions(); }
  SourceLine line(u64 offset) const override { return original_.line(offset); }
  std::vector<LineRow> line_table() const override { return original_.line_table(); }
  std::vector<CodeSegment> code_segments() const override { return original_.code_segments(); }
  std::string build_id() const override { return original_.build_id(); }
  std::string path() const override { return original_.path(); }
  std::string debug_path() const override { return original_.debug_path(); }
  std::optional<Isa> isa() const override { return original_.isa(); }

 private:
  /// A copy of the patched pages. Where the original has no bytes, only the patches are known.
  struct Window {
    std::vector<u8> bytes;
    std::vector<u8> known;
  };

  Window make_window() const;

  const NamedBinary& original_;
  const PatchedBinary* previous_;
  u64 patch_offset_;
  std::vector<u8> patch_;
  u64 window_offset_ = 0;
  u64 window_size_ = 0;
  Lazy<Window> window_;
};

}  // namespace ptdecode
