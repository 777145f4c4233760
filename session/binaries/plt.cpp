#include "session/binaries/plt.h"

#include <fmt/format.h>

#include <bit>
#include <unordered_map>

#include "session/binaries/demangle.h"

namespace ptdecode {
namespace {

/// A stub that starts `at` bytes into its section and jumps through the GOT slot at address `slot`.
struct Jump {
  u64 at = 0;
  u64 slot = 0;
};

std::vector<Jump> x86_jumps(const ElfFile& file, const ElfSection& plt) {
  constexpr u32 kEndbr64 = 0xfa1e0ff3;
  constexpr u32 kEndbr32 = 0xfb1e0ff3;
  const ElfSection* got = file.section(".got.plt");
  if (!got) got = file.section(".got");
  const ElfSection* table = file.plt_relocations();
  const std::vector<ElfRelocation> lazy = table ? file.relocations(*table) : std::vector<ElfRelocation>();

  // Stubs have 8 or 16 bytes, and no second half starts like a stub.
  std::vector<Jump> jumps;
  for (u64 at = 0; at + 8 <= plt.bytes.size(); at += 8) {
    ByteReader reader(plt.bytes.subspan(at));
    const auto first = load<u32>(&plt.bytes[at]);
    const bool guarded = first == kEndbr64 || first == kEndbr32;
    if (guarded) reader.skip(4);
    u8 opcode = reader.read<u8>();
    if (opcode == 0xf2) opcode = reader.read<u8>();  // BND
    if (guarded && opcode == 0x68) {                 // only pushes its relocation for the resolver; .plt.sec jumps
      const u32 index = reader.read<u32>() / (file.is_64_bit() ? 1 : sizeof(Elf32_Rel));
      if (index < lazy.size()) jumps.push_back({at, lazy[index].offset});
    } else if (opcode == 0xff) {
      const auto form = reader.read<u8>();
      const auto displacement = reader.read<i32>();
      const u64 next = plt.address + plt.bytes.size() - reader.left();
      if (form == 0x25) {
        jumps.push_back({at, file.machine() == EM_X86_64 ? next + displacement : static_cast<u32>(displacement)});
      } else if (form == 0xa3 && got) {  // EBX holds the GOT's address
        jumps.push_back({at, static_cast<u32>(got->address + displacement)});
      }
    }
  }
  return jumps;
}

std::vector<Jump> a64_jumps(const ElfSection& plt) {
  constexpr u32 kBti = 0xd503245f;
  std::vector<Jump> jumps;
  for (u64 at = 0; at + 8 <= plt.bytes.size(); at += 4) {
    const auto adrp = load<u32>(&plt.bytes[at]);
    const auto ldr = load<u32>(&plt.bytes[at + 4]);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) continue;  // x16, then x17 from it
    const i64 pages = static_cast<i32>(((adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3)) << 11) >> 11;
    const u64 slot = ((plt.address + at) & ~u64{0xfff}) + pages * 0x1000 + (ldr >> 10 & 0xfff) * 8;
    jumps.push_back({at >= 4 && load<u32>(&plt.bytes[at - 4]) == kBti ? at - 4 : at, slot});
  }
  return jumps;
}

std::vector<Jump> a32_jumps(const ElfSection& plt) {
  constexpr u32 kAddIpPc = 0xe28fc;
  constexpr u32 kAddIpIp = 0xe28cc;
  constexpr u32 kLoadPc = 0xe5bcf;
  constexpr u16 kThumbBxPc = 0x4778;
  std::vector<Jump> jumps;
  Jump jump;
  for (u64 at = 0; at + 4 <= plt.bytes.size(); at += 4) {
    const auto word = load<u32>(&plt.bytes[at]);
    const u32 immediate = std::rotr(word & 0xff, static_cast<int>(word >> 7 & 30));
    if (word >> 12 == kAddIpPc) {
      jump = {at >= 4 && load<u16>(&plt.bytes[at - 4]) == kThumbBxPc ? at - 4 : at, plt.address + at + 8 + immediate};
    } else if (word >> 12 == kAddIpIp) {
      jump.slot += immediate;
    } else if (word >> 12 == kLoadPc) {
      jumps.push_back({jump.at, static_cast<u32>(jump.slot + (word & 0xfff))});
    }
  }
  return jumps;
}

std::vector<Jump> jumps_of(const ElfFile& file, const ElfSection& plt) {
  switch (file.machine()) {
    case EM_X86_64:
    case EM_386: return x86_jumps(file, plt);
    case EM_AARCH64: return a64_jumps(plt);
    case EM_ARM: return a32_jumps(plt);
    default: return {};
  }
}

/// Names indirect functions by the address of their resolver. Of aliases, one without underscores in front is kept.
void add_indirect_functions(std::unordered_map<u64, const char*>& all, const ElfFile& file, u32 table_type) {
  const ElfSection* table = file.section_of_type(table_type);
  for (size_t i = 0; table && i < file.symbol_count(*table); ++i) {
    const ElfSymbol symbol = file.symbol(*table, i);
    if (symbol.type != STT_GNU_IFUNC) continue;
    const char*& name = all[symbol.value];
    if (!name || (name[0] == '_' && symbol.name[0] != '_')) name = symbol.name;
  }
}

/// Gives each slot that is a key of `callees` the name of what the loader puts there.
void name_slots(const ElfFile& file, const ElfFile& names, std::unordered_map<u64, std::string>& callees) {
  const ElfSection* imports = file.section_of_type(SHT_DYNSYM);
  std::unordered_map<u64, const char*> indirect;
  add_indirect_functions(indirect, file, SHT_DYNSYM);
  add_indirect_functions(indirect, names, SHT_SYMTAB);
  for (const ElfSection& table : file.sections()) {
    if ((table.flags & SHF_ALLOC) == 0) continue;
    for (const ElfRelocation& relocation : file.relocations(table)) {
      const auto callee = callees.find(relocation.offset);
      if (callee == callees.end()) continue;
      if (relocation.symbol != 0 && imports) {
        callee->second = demangle(file.symbol(*imports, relocation.symbol).name);
        continue;
      }
      const u64 resolver =
          table.type == SHT_RELA ? relocation.addend : ByteReader(file.bytes_at(relocation.offset)).read<u32>();
      const auto known = indirect.find(resolver);
      callee->second = known == indirect.end() ? fmt::format("*ABS*+{:#x}", resolver) : demangle(known->second);
    }
  }
}

}  // namespace

std::vector<PltStub> plt_stubs(const ElfFile& file, const ElfFile& names) {
  std::vector<std::pair<const ElfSection*, std::vector<Jump>>> sections;
  std::unordered_map<u64, std::string> callees;
  for (const ElfSection& section : file.sections()) {
    if (!section.is_code() || !(section.name.starts_with(".plt") || section.name == ".iplt")) continue;
    sections.emplace_back(&section, jumps_of(file, section));
    for (const Jump& jump : sections.back().second) callees.try_emplace(jump.slot);
  }
  name_slots(file, names, callees);

  std::vector<PltStub> stubs;
  for (const auto& [section, jumps] : sections) {
    const u64 end = section->address + section->size;
    stubs.push_back({section->address, end, std::string(section->name)});
    for (const Jump& jump : jumps) {
      const std::string& callee = callees[jump.slot];
      if (callee.empty()) continue;
      stubs.back().end = section->address + jump.at;
      stubs.push_back({section->address + jump.at, end, callee + "@plt"});
    }
  }
  std::erase_if(stubs, [](const PltStub& stub) { return stub.start >= stub.end; });
  return stubs;
}

}  // namespace ptdecode
