#include "session/binaries/plt.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <unordered_map>
#include <utility>

#include "session/binaries/demangle.h"

namespace ptdecode {
namespace {

constexpr std::string_view kStubEnding = "@plt";
constexpr std::string_view kEndbr64 = "\xf3\x0f\x1e\xfa";
constexpr std::string_view kEndbr32 = "\xf3\x0f\x1e\xfb";

/// A stub that starts `at` bytes into its section and jumps through the GOT slot at address `slot`.
struct GotJump {
  u64 at = 0;
  u64 slot = 0;
};

/// Takes `bytes` if they come next.
bool take_code(ByteReader& reader, std::string_view bytes) {
  const bool next = reader.left() >= bytes.size() && std::memcmp(reader.rest().data(), bytes.data(), bytes.size()) == 0;
  if (next) reader.skip(bytes.size());
  return next;
}

/// The section that %ebx points to in 32-bit code: .got.plt, except for mold, which the start of its .plt gives away.
const ElfSection* got_of(const ElfFile& file) {
  const ElfSection* plt = file.section(".plt");
  ByteReader start(plt ? plt->bytes : Bytes{});
  take_code(start, kEndbr32);
  const ElfSection* got = take_code(start, "\x51\x8d\x8b") ? nullptr : file.section(".got.plt");  // push %ecx; lea
  return got ? got : file.section(".got");
}

std::vector<GotJump> x86_jumps(const ElfFile& file, const ElfSection& plt) {
  const ElfSection* got = got_of(file);
  const ElfSection* table = file.plt_relocations();
  const std::vector<ElfRelocation> lazy = table ? file.relocations(*table) : std::vector<ElfRelocation>();

  // A stub's size is a multiple of 8 bytes. Other code may look like one, but then names no relocated slot.
  std::vector<GotJump> jumps;
  for (u64 at = 0; at + 8 <= plt.bytes.size(); at += 8) {
    ByteReader reader(plt.bytes.subspan(at));
    const auto take = [&](std::string_view bytes) { return take_code(reader, bytes); };
    const bool guarded = take(kEndbr64) || take(kEndbr32);
    if (take("\x41\xbb") || take("\xb9")) reader.skip(4);  // mold: mov $relocation, %r11d or %ecx
    take("\xf2");                                          // bnd
    if (guarded && take("\x68")) {  // push $relocation, for the resolver; the jump is in .plt.sec
      const u32 index = reader.read<u32>() / (file.is_64_bit() ? 1 : sizeof(Elf32_Rel));
      if (index < lazy.size()) jumps.push_back({at, lazy[index].offset});
    } else if (take("\xff\x25") || take("\x4c\x8b\x1d") || take("\x50\xa1")) {  // jmp *slot, or a retpoline's load
      const auto displacement = reader.read<i32>();
      const u64 next = plt.address + plt.bytes.size() - reader.left();
      jumps.push_back({at, file.machine() == EM_X86_64 ? next + displacement : static_cast<u32>(displacement)});
    } else if (got && (take("\xff\xa3") || take("\x50\x8b\x83"))) {  // the same from %ebx, the GOT's address
      jumps.push_back({at, static_cast<u32>(got->address + reader.read<i32>())});
    }
  }
  return jumps;
}

std::vector<GotJump> a64_jumps(const ElfSection& plt) {
  constexpr u32 kBti = 0xd503245f;
  std::vector<GotJump> jumps;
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

std::vector<GotJump> a32_jumps(const ElfSection& plt) {
  constexpr u32 kAddIpPc = 0xe28fc;
  constexpr u32 kAddIpIp = 0xe28cc;
  constexpr u32 kLoadPc = 0xe5bcf;
  constexpr u32 kLoadIpFromLiteral = 0xe59fc004;  // the long form of lld and mold: ldr, add, ldr, and the distance
  constexpr u16 kThumbBxPc = 0x4778;
  std::vector<GotJump> jumps;
  GotJump jump;
  for (u64 at = 0; at + 4 <= plt.bytes.size(); at += 4) {
    const auto word = load<u32>(&plt.bytes[at]);
    const u32 immediate = std::rotr(word & 0xff, static_cast<int>(word >> 7 & 30));
    if (word >> 12 == kAddIpPc) {
      jump = {at >= 4 && load<u16>(&plt.bytes[at - 4]) == kThumbBxPc ? at - 4 : at, plt.address + at + 8 + immediate};
    } else if (word >> 12 == kAddIpIp) {
      jump.slot += immediate;
    } else if (word >> 12 == kLoadPc) {
      jumps.push_back({jump.at, static_cast<u32>(jump.slot + (word & 0xfff))});
    } else if (word == kLoadIpFromLiteral && at + 16 <= plt.bytes.size()) {
      jumps.push_back({at, static_cast<u32>(plt.address + at + 12 + load<u32>(&plt.bytes[at + 12]))});
    }
  }
  return jumps;
}

std::vector<GotJump> jumps_of(const ElfFile& file, const ElfSection& plt) {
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

struct SlotCallee {
  std::string name;
  bool is_indirect = false;
};

/// Gives each slot that is a key of `callees` the name of what the loader puts there.
void name_slots(const ElfFile& file, const ElfFile& names, std::unordered_map<u64, SlotCallee>& callees) {
  const ElfSection* imports = file.section_of_type(SHT_DYNSYM);
  std::unordered_map<u64, const char*> indirect;
  bool indirect_known = false;
  for (const ElfSection& table : file.sections()) {
    if ((table.flags & SHF_ALLOC) == 0) continue;
    for (const ElfRelocation& relocation : file.relocations(table)) {
      const auto callee = callees.find(relocation.offset);
      if (callee == callees.end()) continue;
      if (relocation.symbol != 0 && imports) {
        callee->second = {demangle(file.symbol(*imports, relocation.symbol).name)};
        continue;
      }
      if (!std::exchange(indirect_known, true)) {
        add_indirect_functions(indirect, file, SHT_DYNSYM);
        add_indirect_functions(indirect, names, SHT_SYMTAB);
      }
      const u64 resolver =
          table.type == SHT_RELA ? relocation.addend : ByteReader(file.bytes_at(relocation.offset)).read<u32>();
      const auto known = indirect.find(resolver);
      callee->second = {known == indirect.end() ? fmt::format("*ABS*+{:#x}", resolver) : demangle(known->second), true};
    }
  }
}

std::vector<PltStub> read_stubs(const ElfFile& file, const ElfFile& names,
                                std::span<const ElfSection* const> sections) {
  std::vector<std::vector<GotJump>> jumps;
  std::unordered_map<u64, SlotCallee> callees;
  for (const ElfSection* section : sections) {
    for (const GotJump& jump : jumps.emplace_back(jumps_of(file, *section))) callees.try_emplace(jump.slot);
  }
  name_slots(file, names, callees);

  std::vector<PltStub> stubs;
  for (size_t index = 0; index < sections.size(); ++index) {
    const ElfSection& section = *sections[index];
    const u64 end = section.offset + section.size;
    stubs.push_back({section.offset, end, std::string(section.name)});
    for (const GotJump& jump : jumps[index]) {
      const auto& [callee, is_indirect] = callees[jump.slot];
      if (callee.empty()) continue;
      stubs.back().end = section.offset + jump.at;
      stubs.push_back({section.offset + jump.at, end, callee + std::string(kStubEnding), is_indirect});
    }
  }
  std::erase_if(stubs, [](const PltStub& stub) { return stub.start >= stub.end; });
  std::ranges::sort(stubs, {}, &PltStub::start);
  return stubs;
}

bool names_callee(std::string_view name) { return name.ends_with(kStubEnding); }

/// perf takes the code that all stubs share for a part of the function before it, which is `_init`.
Symbol symbol_for(const PltStub& stub) {
  return {stub.start, stub.end, names_callee(stub.name) ? std::string_view(stub.name) : "[header]@plt"};
}

/// perf has no name for the shared code, nor for an indirect function. That is not wrong.
bool fits(const Symbol& perfs, const PltStub& stub) {
  if (!names_callee(stub.name)) return !perfs;
  return perfs.start == stub.start && perfs.name == (stub.is_indirect ? kStubEnding : std::string_view(stub.name));
}

}  // namespace

Plt::Plt(const ElfFile* file, const ElfFile* names) : file_(file), names_(names) {
  if (file == nullptr || file->is_relocatable()) return;
  for (const ElfSection& section : file->sections()) {
    const bool is_plt = section.name.starts_with(".plt") || section.name == ".iplt";
    if (is_plt && section.is_code() && !section.bytes.empty()) sections_.push_back(&section);
  }
}

const std::vector<PltStub>& Plt::stubs() const {
  return stubs_.get(
      [&] { return sections_.empty() ? std::vector<PltStub>() : read_stubs(*file_, *names_, sections_); });
}

bool Plt::names_any_callee() const { return std::ranges::any_of(stubs(), names_callee, &PltStub::name); }

bool Plt::is_right_in(const SymbolTable& symbols) const {
  return perf_is_right_.get([&] {
    return std::ranges::all_of(stubs(), [&](const PltStub& stub) { return fits(symbols.find(stub.start), stub); });
  });
}

Symbol Plt::correct(u64 offset, const SymbolTable& symbols) const {
  const auto holds = [&](const ElfSection* section) { return offset - section->offset < section->size; };
  // perf goes by the order of the relocations, which is better than nothing only in a layout that we cannot read.
  if (std::ranges::none_of(sections_, holds) || !names_any_callee() || is_right_in(symbols))
    return symbols.find(offset);
  return symbol_for(std::ranges::upper_bound(stubs(), offset, {}, &PltStub::start)[-1]);
}

std::vector<Symbol> Plt::correct(std::vector<Symbol> perfs) const {
  if (!names_any_callee()) return perfs;
  std::erase_if(perfs, [](const Symbol& symbol) { return names_callee(symbol.name); });
  for (const PltStub& stub : stubs()) perfs.push_back(symbol_for(stub));
  std::ranges::stable_sort(perfs, {}, &Symbol::start);
  return perfs;
}

}  // namespace ptdecode
