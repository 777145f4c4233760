#include "session/binaries/unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <unordered_map>

namespace ptdecode {
namespace {

/// Nothing for the variable-length forms, in which no linker writes addresses.
std::optional<u64> take_value(ByteReader& reader, u8 encoding, bool is_64_bit) {
  switch (encoding & 0xf) {
    case DW_EH_PE_absptr: return is_64_bit ? reader.read<u64>() : reader.read<u32>();
    case DW_EH_PE_udata2: return reader.read<u16>();
    case DW_EH_PE_sdata2: return reader.read<i16>();
    case DW_EH_PE_udata4: return reader.read<u32>();
    case DW_EH_PE_sdata4: return reader.read<i32>();
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8: return reader.read<u64>();
    default: return std::nullopt;
  }
}

/// How the FDEs of a CIE encode their addresses.
u8 address_encoding(const Dwarf_CIE& cie, bool is_64_bit) {
  ByteReader data({cie.augmentation_data, cie.augmentation_data_size});
  for (const char letter : std::string_view(cie.augmentation)) {
    if (letter == 'R') return data.read<u8>();
    if (letter == 'L') data.skip(1);
    if (letter == 'P' && !take_value(data, data.read<u8>(), is_64_bit)) return DW_EH_PE_omit;
  }
  return DW_EH_PE_absptr;
}

void add_eh_frame(std::vector<AddressRange>& ranges, const ElfFile& file, const ElfSection& section) {
  Elf_Data data{.d_buf = const_cast<u8*>(section.bytes.data()), .d_size = section.bytes.size()};
  std::unordered_map<Dwarf_Off, u8> encodings;
  Dwarf_CFI_Entry entry;
  for (Dwarf_Off at = 0, next = 0; at < section.bytes.size(); at = next) {
    const int status = dwarf_next_cfi(file.bytes().data(), &data, true, at, &next, &entry);
    if (status > 0 || next <= at) break;
    if (status < 0) continue;
    if (dwarf_cfi_cie_p(&entry)) {
      encodings[at] = address_encoding(entry.cie, file.is_64_bit());
      continue;
    }
    const auto encoding = encodings.find(entry.fde.CIE_pointer);
    if (encoding == encodings.end() || entry.fde.end < entry.fde.start) continue;
    ByteReader reader({entry.fde.start, entry.fde.end});
    const std::optional<u64> start = take_value(reader, encoding->second, file.is_64_bit());
    const std::optional<u64> size = take_value(reader, encoding->second, file.is_64_bit());
    if (!start || !size || !reader.ok()) continue;
    const bool relative = (encoding->second & 0x70) == DW_EH_PE_pcrel;
    u64 address = *start + (relative ? section.address + (entry.fde.start - section.bytes.data()) : 0);
    if (!file.is_64_bit()) address = static_cast<u32>(address);
    ranges.push_back({address, address + *size});
  }
}

void add_exidx(std::vector<AddressRange>& ranges, const ElfSection& section) {
  for (u64 at = 0; at + 8 <= section.bytes.size(); at += 8) {
    const i32 distance = static_cast<i32>(load<u32>(&section.bytes[at]) << 1) >> 1;
    const u64 start = static_cast<u32>(section.address + at + distance) & ~u32{1};
    if (at > 0) ranges.back().end = start;
    ranges.push_back({start, kNever});
  }
}

}  // namespace

std::vector<AddressRange> unwind_ranges(const ElfFile& file) {
  std::vector<AddressRange> ranges;
  if (file.is_relocatable()) return ranges;
  if (const ElfSection* section = file.section(".eh_frame")) add_eh_frame(ranges, file, *section);
  if (const ElfSection* section = file.section(".ARM.exidx")) add_exidx(ranges, *section);
  return ranges;
}

}  // namespace ptdecode
