#pragma once

#include <set>

#include "session/binaries/kernel.h"

namespace ptdecode {

/// A kernel module, loaded from its .ko file as the kernel loads it. Its offsets count from the start of its mapping.
/// Its link addresses are `ElfFile::module_addresses`.
class ModuleBinary final : public ElfBinary {
 public:
  /// `kernel` may be null.
  ModuleBinary(std::shared_ptr<const Finder> finder, const WantedFile& wanted, std::string name,
               const KernelBinary* kernel, u64 start);

  Bytes peek(u64 offset) const override;
  u64 link_address(u64 offset) const override;
  std::optional<u64> offset_of(u64 address) const override;
  std::vector<CodeSegment> code_segments() const override;

 private:
  struct LoadedText {
    std::vector<u8> bytes;
    std::set<u64> unresolved;  ///< the offsets of branches whose targets are not known
  };

  /// By the number of the section in the file, which is also the order of their offsets.
  using Sections = std::map<size_t, CodeSegment>;

  SymbolList load_symbols() const override;
  std::optional<BinaryProblem> lack() const override;
  const Sections& sections() const;
  LoadedText load_text() const;

  const KernelBinary* kernel_;
  u64 start_;
  Lazy<Sections> sections_;
  Lazy<LoadedText> text_;
};

/// "[snd_pcm]" for ".../snd-pcm.ko.xz", and for itself. Empty if `path` names no module.
std::string module_name(const std::string& path);

}  // namespace ptdecode
