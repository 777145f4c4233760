// Code that can run: an ELF file or bytes in memory, cut into blocks and functions.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <unordered_map>

#include "tests/sim/base.h"
#include "tests/sim/code/isa.h"

namespace ptdecode::sim {

struct Function {
  std::string name;  // as in the symbol table; "[plt]" or "[unknown]" for code that has none
  std::string binary;
  uint64_t address = 0, size = 0;
};

// A straight run of instructions, as QEMU reported it.
struct Block {
  std::vector<Insn> insns;
  const Function* function = nullptr;
  Isa isa = Isa::X64;
  bool eventful = false;  // has an instruction that makes packets without branching
};

class Image {
 public:
  // The code comes from `file` and the symbols from `symbol_file`, which has the same layout.
  Image(const std::string& name, const fs::path& file, const fs::path& symbol_file);
  // One function of x86-64 code that no file holds.
  Image(const Function& function, std::span<const uint8_t> bytes);

  const std::string& name() const { return unknown_.binary; }
  Insn decode(uint64_t address, Isa mode) const;
  const Block& block(uint64_t address, unsigned count, Isa mode);

  const std::map<uint64_t, Function>& functions() const { return functions_; }
  const Function& function_at(uint64_t address) const;
  const Function& function_named(const std::string& name) const;

  // The whole pages that hold the code.
  uint64_t map_start() const { return code_address & ~(kPageSize - 1); }
  uint64_t map_size() const { return align_up(code_address + code.size(), kPageSize) - map_start(); }
  uint64_t map_offset() const { return code_offset & ~(kPageSize - 1); }

  Isa isa = Isa::X64;
  std::vector<uint8_t> code;
  uint64_t code_address = 0, code_offset = 0;
  uint64_t span = 0;  // the end of the last segment
  uint64_t entry = 0;
  bool position_independent = false;
  std::string interpreter;
  Bytes build_id;

 private:
  void read_code(const fs::path& file);
  void read_functions(const fs::path& file);

  Function unknown_;
  std::map<uint64_t, Function> functions_;
  std::unordered_map<uint64_t, Block> blocks_;
};

// Loads each file once, and installs it in the symfs under the name that the recording gives it.
class Images {
 public:
  Images(fs::path symfs, const fs::path& programs)
      : symfs_(std::move(symfs)), programs_(programs.empty() ? programs : fs::canonical(programs)) {}

  // If PATH.real exists, it is the file that is installed and traced. It has the layout of PATH, but is stripped, or
  // has instructions that QEMU cannot run.
  Image& load(const fs::path& path, std::string name = "", bool install = true);
  Image& generate(const Function& function, std::span<const uint8_t> bytes) {
    return generated_.emplace_back(function, bytes);
  }
  const std::map<std::string, Image>& files() const { return files_; }

 private:
  fs::path install_path(const Image& image) const;

  fs::path symfs_, programs_;
  std::map<std::string, Image> files_;
  std::deque<Image> generated_;
};

}  // namespace ptdecode::sim
