#include "tests/sim/code/image.h"

#include <gelf.h>

#include <algorithm>
#include <memory>

namespace ptdecode::sim {
namespace {

class ElfFile {
 public:
  explicit ElfFile(const fs::path& path) : bytes_(read_file(path)) {
    elf_version(EV_CURRENT);
    elf_.reset(elf_memory(reinterpret_cast<char*>(bytes_.data()), bytes_.size()));
    if (gelf_getehdr(get(), &header) == nullptr) fail("{} is not an ELF file", path.string());
  }

  Elf* get() const { return elf_.get(); }
  std::vector<uint8_t> bytes(uint64_t offset, uint64_t size) const {
    return {bytes_.begin() + offset, bytes_.begin() + offset + size};
  }

  // Calls visit(name, header, data) for each section.
  template <class Visit>
  void each_section(Visit visit) const {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(get(), section)) != nullptr;) {
      GElf_Shdr info;
      gelf_getshdr(section, &info);
      visit(std::string_view(elf_strptr(get(), header.e_shstrndx, info.sh_name)), info, elf_getdata(section, nullptr));
    }
  }

  GElf_Ehdr header{};

 private:
  std::vector<uint8_t> bytes_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
};

Isa isa_of(unsigned machine) {
  switch (machine) {
    case EM_X86_64: return Isa::X64;
    case EM_386: return Isa::X86;
    case EM_AARCH64: return Isa::A64;
    case EM_ARM: return Isa::A32;
    default: fail("ELF machine {} is not supported", machine);
  }
}

}  // namespace

Image::Image(const std::string& name, const fs::path& file, const fs::path& symbol_file) : unknown_{"[unknown]", name} {
  read_code(file);
  read_functions(symbol_file);
}

Image::Image(const Function& function, std::span<const uint8_t> bytes)
    : code(bytes.begin(), bytes.end()),
      code_address(function.address),
      unknown_{"[unknown]", function.binary},
      functions_{{function.address, function}} {}

void Image::read_code(const fs::path& file) {
  const ElfFile elf(file);
  isa = isa_of(elf.header.e_machine);
  entry = elf.header.e_entry;
  position_independent = elf.header.e_type == ET_DYN;
  const auto set_code = [&](uint64_t address, uint64_t offset, uint64_t size) {
    code = elf.bytes(offset, size);
    code_address = address;
    code_offset = offset;
  };
  for (int i = 0; i < elf.header.e_phnum; i++) {
    GElf_Phdr segment;
    gelf_getphdr(elf.get(), i, &segment);
    if (segment.p_type != PT_LOAD) continue;
    span = std::max(span, align_up(segment.p_vaddr + segment.p_memsz, kPageSize));
    if (segment.p_flags & PF_X) set_code(segment.p_vaddr, segment.p_offset, segment.p_filesz);
  }
  elf.each_section([&](std::string_view section, const GElf_Shdr& info, const Elf_Data* data) {
    constexpr size_t kNoteHeader = 16;
    if (section == ".interp") interpreter = static_cast<const char*>(data->d_buf);
    if (section == ".note.gnu.build-id")
      build_id.add(elf.bytes(info.sh_offset + kNoteHeader, info.sh_size - kNoteHeader));
    if (section == ".text" && elf.header.e_type == ET_REL) set_code(0, info.sh_offset, info.sh_size);
  });
}

void Image::read_functions(const fs::path& file) {
  const ElfFile elf(file);
  elf.each_section([&](std::string_view section, const GElf_Shdr& info, Elf_Data* data) {
    if (section.starts_with(".plt")) functions_[info.sh_addr] = {"[plt]", name(), info.sh_addr, info.sh_size};
    if (info.sh_type != SHT_SYMTAB && info.sh_type != SHT_DYNSYM) return;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; i++) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF || symbol.st_size == 0) continue;
      const uint64_t address = isa == Isa::A32 ? symbol.st_value & ~uint64_t{1} : symbol.st_value;
      const std::string alias = elf_strptr(elf.get(), info.sh_link, symbol.st_name);
      Function& function = functions_[address];
      if (function.name.empty() || alias.size() < function.name.size())
        function = {alias, name(), address, symbol.st_size};
    }
  });
}

Insn Image::decode(uint64_t address, Isa mode) const {
  if (address - code_address >= code.size()) fail("{} has no code at {:x}", name(), address);
  return (is_arm(mode) ? decode_arm : decode_x86)(mode, std::span(code).subspan(address - code_address), address);
}

const Block& Image::block(uint64_t address, unsigned count, Isa mode) {
  Block& block = blocks_[uint64_t{count} << 48 | address];
  if (!block.insns.empty()) return block;
  block.function = &function_at(address);
  block.isa = mode;
  for (uint64_t next = address; count-- != 0; next = block.insns.back().end()) {
    const Insn insn = decode(next, mode);
    // QEMU counts a later x86 instruction that reaches into the next page, but leaves it to the next block.
    if (!is_arm(mode) && next != address && (insn.end() - 1) / kPageSize != address / kPageSize) break;
    if (is_branch(insn.op) && count != 0) fail("{}: branch inside a block at {:x}", name(), next);
    block.eventful |= insn.op != Op::Plain && insn.op != Op::Rep && !is_branch(insn.op);
    block.insns.push_back(insn);
  }
  return block;
}

const Function& Image::function_at(uint64_t address) const {
  const auto after = functions_.upper_bound(address);
  if (after == functions_.begin()) return unknown_;
  const Function& function = std::prev(after)->second;
  return address - function.address < function.size ? function : unknown_;
}

const Function& Image::function_named(const std::string& name) const {
  for (const auto& [address, function] : functions_) {
    if (function.name == name) return function;
  }
  fail("{} has no function {}", this->name(), name);
}

Image& Images::load(const fs::path& path, std::string name, bool install) {
  const fs::path ran = fs::canonical(path);
  if (name.empty()) name = ran.parent_path() == programs_ ? "/opt/demo" / ran.filename() : ran;
  if (const auto known = files_.find(name); known != files_.end()) return known->second;

  const fs::path twin = ran.string() + ".real";
  const fs::path& file = fs::exists(twin) ? twin : ran;
  Image& image = files_.try_emplace(name, name, file, ran).first->second;
  if (!install) return image;
  const fs::path copy = install_path(image);
  if (!fs::exists(copy)) {
    fs::create_directories(copy.parent_path());
    fs::copy_file(file, copy);
  } else if (read_file(copy) != read_file(file)) {
    fail("{} differs from the file that ran; use a fresh symfs", copy.string());
  }
  return image;
}

// The vdso has no path, so it goes into the build-id cache that perf looks for in a symfs.
fs::path Images::install_path(const Image& image) const {
  if (image.name() == "[kernel.kallsyms]") return symfs_ / "vmlinux";
  if (image.name() != "[vdso]") return symfs_ / image.name().substr(1);
  std::string id;
  for (uint8_t byte : image.build_id) id += fmt::format("{:02x}", byte);
  const fs::path link = symfs_ / ".debug/.build-id" / id.substr(0, 2) / id.substr(2);
  fs::create_directories(link.parent_path());
  if (!fs::is_symlink(link)) fs::create_directory_symlink("../../[vdso]/" + id, link);
  return symfs_ / ".debug/[vdso]" / id / "vdso";
}

}  // namespace ptdecode::sim
