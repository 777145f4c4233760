// libdw joins a skeleton only to a .dwo file at the path that the skeleton names. So the unit, wherever it was found,
// becomes a .dwo file in memory, and libdw gets a stand-in skeleton that names that file.
#include "session/binaries/split_dwarf.h"

#include <dwarf.h>

#include <filesystem>

#include "ptdecode/errors.h"
#include "session/perfdata/writer.h"

namespace ptdecode {

/// What the split half takes from its skeleton.
struct SplitDwarf::Skeleton {
  explicit Skeleton(Dwarf_Die* die)
      : address_base(dwarf_number(die, DW_AT_addr_base) | dwarf_number(die, DW_AT_GNU_addr_base)),
        ranges_base(dwarf_number(die, DW_AT_GNU_ranges_base)) {
    dwarf_cu_info(die->cu, &version, nullptr, nullptr, nullptr, &id, &address_size, &offset_size);
    dwarf_lowpc(die, &low_pc);
  }

  u64 address_base;
  u64 ranges_base;
  Dwarf_Addr low_pc = 0;
  u64 id = 0;
  Dwarf_Half version = 0;
  u8 address_size = 0;
  u8 offset_size = 0;
};

/// One unit's share of the sections.
struct SplitDwarf::Parts {
  Bytes info;
  Bytes abbreviations;
  Bytes range_lists;
  std::string string_offsets;
  std::string strings;
};

namespace {

std::string copy_as_text(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

/// .debug_cu_index: a hash table from unit ids to rows, and for each row an offset and a size in several sections.
class PackageIndex {
 public:
  explicit PackageIndex(Bytes bytes) {
    ByteReader reader(bytes);
    version_ = reader.read<u32>();
    column_count_ = reader.read<u32>();
    row_count_ = reader.read<u32>();
    slot_count_ = reader.read<u32>();
    ids_ = reader.take(slot_count_ * sizeof(u64));
    rows_ = reader.take(slot_count_ * sizeof(u32));
    columns_ = reader.take(column_count_ * sizeof(u32));
    offsets_ = reader.take(row_count_ * columns_.size());
    sizes_ = reader.take(row_count_ * columns_.size());
    if (!reader.ok() || (version_ != 2 && version_ != 5)) slot_count_ = 0;
  }

  bool has_range_lists() const { return version_ == 5; }

  std::optional<u64> row_of(u64 id) const {
    const u64 mask = slot_count_ - 1;
    for (u64 tries = 0, slot = id & mask; tries < slot_count_; ++tries, slot = (slot + ((id >> 32) | 1)) & mask) {
      const u64 number = word(rows_, slot);  // from 1
      if (number == 0 || number > row_count_) break;
      if (load<u64>(&ids_[slot * sizeof(u64)]) == id) return number - 1;
    }
    return std::nullopt;
  }

  /// The row's part of `section`, whose column has the id `kind`.
  Bytes part(u64 row, u32 kind, Bytes section) const {
    for (u64 column = 0; column < column_count_; ++column) {
      const u64 cell = row * column_count_ + column;
      if (word(columns_, column) != kind) continue;
      return ByteReader(bytes_from(section, word(offsets_, cell))).take(word(sizes_, cell));
    }
    return {};
  }

 private:
  static u32 word(Bytes table, u64 index) { return load<u32>(&table[index * sizeof(u32)]); }

  u32 version_;
  u64 column_count_, row_count_, slot_count_;
  Bytes ids_, rows_, columns_, offsets_, sizes_;
};

/// `first_error` is set if it is empty, and the file is there but cannot be opened.
std::shared_ptr<const ElfFile> open_split_file(const std::string& path, std::string& first_error) {
  std::string error;
  std::shared_ptr<const ElfFile> file = ElfFile::open(path, error);
  if (first_error.empty() && !error.empty()) first_error = path + " " + error;
  return file;
}

}  // namespace

std::string dwo_path(Dwarf_Die* skeleton) {
  std::filesystem::path path = dwarf_text(skeleton, DW_AT_comp_dir);
  return path /=
         dwarf_text(skeleton, dwarf_hasattr(skeleton, DW_AT_dwo_name) != 0 ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
}

std::optional<SplitUnit> SplitDwarf::open(Dwarf_Die* die) {
  const Skeleton skeleton(die);
  if (!packages_) {
    packages_.emplace();
    for (const std::string& path : sources_.package_places) {
      if (auto file = open_split_file(path, package_error_)) packages_->emplace_back(std::move(file));
    }
  }
  for (DebugSections& package : *packages_) {
    const std::optional<Parts> parts = parts_in_package(package, skeleton);
    if (auto unit = parts ? join(skeleton, *parts, {package.file().path()}) : std::nullopt) return unit;
  }
  std::string error = package_error_;
  const std::string written_to = dwo_path(die);
  for (const std::string& path : sources_.dwo_places(written_to)) {
    auto file = open_split_file(path, error);
    if (!file) continue;
    DebugSections dwo(std::move(file));
    const Parts parts{dwo.get(".debug_info.dwo"), dwo.get(".debug_abbrev.dwo"), dwo.get(".debug_rnglists.dwo"),
                      copy_as_text(dwo.get(".debug_str_offsets.dwo")), copy_as_text(dwo.get(".debug_str.dwo"))};
    if (auto unit = join(skeleton, parts, {path, written_to})) return unit;
  }
  if (!error.empty()) throw BadInput(error);
  return std::nullopt;
}

std::optional<SplitDwarf::Parts> SplitDwarf::parts_in_package(DebugSections& package, const Skeleton& skeleton) {
  const PackageIndex index(package.get(".debug_cu_index"));
  const std::optional<u64> row = index.row_of(skeleton.id);
  if (!row) return std::nullopt;
  const auto part = [&](u32 kind, const char* name) { return index.part(*row, kind, package.get(name)); };
  Parts parts{part(DW_SECT_INFO, ".debug_info.dwo"), part(DW_SECT_ABBREV, ".debug_abbrev.dwo"),
              index.has_range_lists() ? part(DW_SECT_RNGLISTS, ".debug_rnglists.dwo") : Bytes{},
              copy_as_text(part(DW_SECT_STR_OFFSETS, ".debug_str_offsets.dwo"))};

  // All units share one table of strings, which may be huge. Only this unit's are copied.
  const Bytes all_strings = package.get(".debug_str.dwo");
  const size_t width = skeleton.offset_size;
  const size_t header_size = skeleton.version >= 5 ? 2 * width : 0;
  for (size_t at = header_size; at + width <= parts.string_offsets.size(); at += width) {
    u64 offset = 0;
    std::memcpy(&offset, &parts.string_offsets[at], width);
    const Bytes rest = bytes_from(all_strings, offset);
    offset = parts.strings.size();
    parts.strings.append(ByteReader(rest).text(rest.size())).push_back('\0');
    std::memcpy(&parts.string_offsets[at], &offset, width);
  }
  return parts;
}

std::optional<SplitUnit> SplitDwarf::join(const Skeleton& skeleton, const Parts& parts, SplitFile file) {
  const SectionFile dwo(binary_.file(), {{".debug_info.dwo", parts.info},
                                         {".debug_abbrev.dwo", parts.abbreviations},
                                         {".debug_rnglists.dwo", parts.range_lists},
                                         {".debug_str_offsets.dwo", bytes_of(parts.string_offsets)},
                                         {".debug_str.dwo", bytes_of(parts.strings)}});
  // GNU's form of a skeleton for DWARF 4 serves for the units of DWARF 5 too. Its attributes take two bytes of LEB128.
  const auto low = [](unsigned name) -> u8 { return name | 0x80; };
  constexpr u8 kGnuHigh = DW_AT_GNU_dwo_name >> 7;
  static const u8 abbreviations[] = {1,
                                     DW_TAG_compile_unit,
                                     DW_CHILDREN_no,  //
                                     low(DW_AT_GNU_dwo_id),
                                     kGnuHigh,
                                     DW_FORM_data8,  //
                                     low(DW_AT_GNU_addr_base),
                                     kGnuHigh,
                                     DW_FORM_sec_offset,  //
                                     low(DW_AT_GNU_ranges_base),
                                     kGnuHigh,
                                     DW_FORM_sec_offset,  //
                                     DW_AT_low_pc,
                                     DW_FORM_addr,  //
                                     low(DW_AT_GNU_dwo_name),
                                     kGnuHigh,
                                     DW_FORM_string,
                                     0,
                                     0,
                                     0};
  ByteWriter body;
  body.put(u16{4}, u32{0}, skeleton.address_size, u8{1}, skeleton.id, static_cast<u32>(skeleton.address_base),
           static_cast<u32>(skeleton.ranges_base));
  body.append(ByteWriter().put(skeleton.low_pc).str().substr(0, skeleton.address_size)).append(dwo.path()).put('\0');

  SplitUnit unit{.file = std::move(file)};
  unit.stand_in = ByteWriter().put(static_cast<u32>(body.str().size())).append(body.str()).vector();
  const std::vector<NamedBytes> sections{{".debug_info", unit.stand_in},
                                         {".debug_abbrev", abbreviations},
                                         {".debug_addr", binary_.get(".debug_addr")},
                                         {".debug_ranges", binary_.get(".debug_ranges")}};
  unit.sections = std::make_unique<SectionSet>(binary_.file(), sections);
  Dwarf_CU* first = nullptr;
  const int status = dwarf_get_units(unit.sections->dwarf(), nullptr, &first, nullptr, nullptr, nullptr, &unit.die);
  return status == 0 && unit.die.addr != nullptr ? std::optional(std::move(unit)) : std::nullopt;
}

}  // namespace ptdecode
