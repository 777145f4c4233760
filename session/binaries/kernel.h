// The kernel and the code that is loaded into it.
#pragma once

#include "session/binaries/elf_binary.h"
#include "session/binaries/text_symbols.h"

namespace ptdecode {

/// Where a symbol of the kernel was at run time, which shows how far KASLR moved it.
struct KernelAnchor {
  std::string symbol;
  u64 address = 0;  ///< 0 if it was hidden from the recorder
};

/// Its offsets are run-time addresses. Code comes from kcore or else vmlinux, names from either's symbols or kallsyms.
class KernelBinary final : public ElfBinary {
 public:
  KernelBinary(std::shared_ptr<const Finder> finder, const WantedFile& wanted, KernelAnchor anchor);

  Bytes peek(u64 offset) const override;
  Symbol symbol(u64 offset) const override;
  Function function(u64 offset) const override;
  u64 link_address(u64 offset) const override { return offset - shift(); }
  std::optional<u64> offset_of(u64 address) const override;
  std::string path() const override;
  std::vector<UsedFile> files() const override;

  /// Then this binary covers the modules too.
  bool has_kcore() const { return kcore().image != nullptr; }

  /// The run-time address of a function; 0 if unknown.
  u64 address_of(std::string_view name) const;

  /// A module's symbols in kallsyms, by offset from `start`.
  SymbolList module_symbols(std::string_view module, u64 start) const;

 private:
  struct Source {
    std::string path;
    std::unique_ptr<Kallsyms> kallsyms;  ///< null if there is no such source
    std::unique_ptr<ElfFile> image;      ///< kcore, if it is there too
  };

  SymbolList load_symbols() const override;
  std::optional<BinaryProblem> lack() const override;
  const Source& kcore() const;
  const Source& kallsyms() const;
  bool names_from_vmlinux() const;
  u64 shift() const;
  u64 shift_of(const Kallsyms& kallsyms) const;

  KernelAnchor anchor_;
  Lazy<Source> kcore_;
  Lazy<Source> kallsyms_;
  Lazy<u64> shift_;
  Lazy<SymbolTable> outside_text_;
};

/// Its offsets count from the start of .text, which the kernel loads first.
class ModuleBinary final : public ElfBinary {
 public:
  /// `kernel` may be null.
  ModuleBinary(std::shared_ptr<const Finder> finder, const WantedFile& wanted, std::string name,
               const KernelBinary* kernel, u64 start);

  Bytes peek(u64 offset) const override;
  u64 link_address(u64 offset) const override { return offset; }
  std::optional<u64> offset_of(u64 address) const override;
  std::vector<CodeSegment> code_segments() const override;

 private:
  SymbolList load_symbols() const override;
  std::vector<u8> linked_text() const;

  const KernelBinary* kernel_;
  u64 start_;
  Lazy<std::vector<u8>> text_;
};

/// Code that the kernel generated, such as a BPF program or a trampoline. Its offsets are addresses.
class KsymbolBinary final : public NamedBinary {
 public:
  /// `kernel` may be null.
  KsymbolBinary(const std::string& name, u64 start, u64 end, const KernelBinary* kernel)
      : NamedBinary(name, name, true), start_(start), end_(end), kernel_(kernel) {}

  Bytes peek(u64 offset) const override { return kernel_ && kernel_->has_kcore() ? kernel_->peek(offset) : Bytes{}; }
  Symbol symbol(u64 offset) const override;
  std::vector<Function> functions() const override { return {function(start_)}; }

 private:
  std::optional<BinaryProblem> lack() const override;

  u64 start_;
  u64 end_;
  const KernelBinary* kernel_;
};

/// "[snd_pcm]" for ".../snd-pcm.ko.xz", and for itself. Empty if `path` names no module.
std::string module_name(const std::string& path);

}  // namespace ptdecode
