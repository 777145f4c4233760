// The kernel and the code that it generates.
#pragma once

#include "session/binaries/elf_binary.h"
#include "session/binaries/kcore.h"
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
  /// The running kernel's memory is read only if the kernel was `traced`, since finding it takes a while.
  KernelBinary(std::shared_ptr<const Finder> finder, const WantedFile& wanted, KernelAnchor anchor, bool traced);

  Bytes peek(u64 offset) const override;
  Symbol symbol(u64 offset) const override;
  Function function(u64 offset) const override;
  u64 link_address(u64 offset) const override { return offset - shift(); }
  std::optional<u64> offset_of(u64 address) const override;
  std::string path() const override;
  std::vector<UsedFile> files() const override;

  /// Null if there is none. With it, this binary covers all the kernel's memory that it holds, not only the image.
  const Kcore* kcore() const { return kcore_source().kcore.get(); }

  /// Tells the extent of the image, a module or generated code, as a record gives it. Call it before the binary is
  /// shared.
  void announce(u64 start, u64 end) { announced_[start] = end; }

  /// Whether kcore was read while this module, such as "[ext4]", was at `start`.
  bool kcore_holds_module(std::string_view module, u64 start) const;

  /// False if kcore was read while the BPF program of this name was not at `start`. True for any other name.
  bool kcore_may_hold(std::string_view name, u64 start) const;

  /// The run-time address of a function of the kernel or of a module; 0 if unknown.
  u64 address_of(std::string_view name) const;

  /// A module's symbols in kallsyms, by offset from `start`.
  SymbolList module_symbols(std::string_view module, u64 start) const;

 private:
  struct Source {
    std::string path;                    ///< of kallsyms
    std::unique_ptr<Kallsyms> kallsyms;  ///< null if there is no such source
    std::unique_ptr<Kcore> kcore;        ///< if it is there too
    std::string modules_path;            ///< empty if kcore has no list of modules beside it
    std::string modules;
  };

  SymbolList load_symbols() const override;
  std::optional<BinaryProblem> lack() const override;
  std::optional<BinaryProblem> flaw() const override;
  const Source& kcore_source() const;
  const Source& kallsyms() const;
  bool names_from_vmlinux() const;
  u64 end_of(u64 start, u64 listed_end, std::string_view name) const;
  u64 shift() const;
  u64 shift_of(const Kallsyms& kallsyms) const;

  KernelAnchor anchor_;
  bool traced_;
  std::map<u64, u64> announced_;  ///< ends by start
  Lazy<Source> kcore_source_;
  Lazy<Source> kallsyms_;
  Lazy<u64> shift_;
  Lazy<bool> lists_bpf_;
  Lazy<SymbolTable> outside_text_;
};

/// Code that the kernel generated, such as a BPF program or a trampoline. Its offsets are addresses.
class KsymbolBinary final : public NamedBinary {
 public:
  /// The bytes are `recorded_code`, or else kcore's. `kernel` may be null.
  KsymbolBinary(const std::string& name, u64 start, u64 end, Bytes recorded_code, const KernelBinary* kernel)
      : NamedBinary(name, name, true),
        start_(start),
        end_(end),
        recorded_code_(recorded_code.begin(), recorded_code.end()),
        kernel_(kernel) {}

  Bytes peek(u64 offset) const override;
  Symbol symbol(u64 offset) const override;
  std::vector<Function> functions() const override { return {function(start_)}; }

 private:
  std::optional<BinaryProblem> lack() const override;

  u64 start_;
  u64 end_;
  std::vector<u8> recorded_code_;
  const KernelBinary* kernel_;
};

}  // namespace ptdecode
