// The layouts are those of pcHeader, functab and _func in Go's runtime/symtab.go and runtime/runtime2.go.
#include "session/binaries/go_table.h"

#include <algorithm>

namespace ptdecode {
namespace {

constexpr u32 kGo116 = 0xfffffffa;
constexpr u32 kGo118 = 0xfffffff0;
constexpr u32 kGo120 = 0xfffffff1;

u64 take_unsigned(ByteReader& reader, size_t size) { return size == 8 ? reader.read<u64>() : reader.read<u32>(); }

u32 take_varint(ByteReader& reader) {
  u32 value = 0;
  for (unsigned shift = 0; shift < 32; shift += 7) {
    const u8 byte = reader.read<u8>();
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) break;
  }
  return value;
}

u32 word_in(Bytes words, u64 index) { return ByteReader(bytes_from(words, index * sizeof(u32))).read<u32>(); }

const char* c_string_in(Bytes strings, u64 offset) {
  const Bytes rest = bytes_from(strings, offset);
  return !rest.empty() && std::memchr(rest.data(), 0, rest.size()) ? reinterpret_cast<const char*>(rest.data()) : "";
}

/// A pointer in the file. In position-independent code, a relocation may hold the value instead.
u64 pointer_at(const ElfFile& file, u64 address) {
  ByteReader reader(file.bytes_at(address));
  if (const u64 stored = take_unsigned(reader, file.is_64_bit() ? 8 : 4); stored != 0) return stored;
  for (const ElfSection& table : file.sections()) {
    for (const ElfRelocation& relocation : file.relocations(table)) {
      if (relocation.offset == address) return relocation.addend;
    }
  }
  return 0;
}

/// The address of runtime.text, which C code may precede. Go 1.26 keeps it only in the runtime's moduledata.
u64 go_text_start(const ElfFile& file, u64 place_in_header) {
  constexpr u64 kTextInModuleData = 22;
  u64 start = pointer_at(file, place_in_header);
  if (const ElfSection* module = file.section(".go.module"); start == 0 && module != nullptr) {
    start = pointer_at(file, module->address + kTextInModuleData * (file.is_64_bit() ? 8 : 4));
  }
  return start;
}

}  // namespace

/// A value holds up to `end`, from the end of the run before.
struct GoTable::ValueRun {
  u64 end;
  u32 value;
};

GoTable::GoTable(const ElfFile* file) {
  if (file == nullptr) return;
  for (const ElfSection& section : file->sections()) {
    if (section.name.ends_with(".gopclntab") && parse(*file, section.address, section.bytes)) return;
  }
  // The system's linker, which cgo needs, merges the table of a position-independent program into this section.
  const ElfSection* merged = file->section(".go.buildinfo") ? file->section(".data.rel.ro") : nullptr;
  for (u64 at = 0; merged != nullptr && at < merged->bytes.size(); at += sizeof(u32)) {
    if (parse(*file, merged->address + at, merged->bytes.subspan(at))) return;
  }
}

bool GoTable::parse(const ElfFile& file, u64 address, Bytes table) {
  ByteReader header(table);
  const auto magic = header.read<u32>();
  if ((magic != kGo116 && magic != kGo118 && magic != kGo120) || header.read<u16>() != 0) return false;
  instruction_size_ = header.read<u8>();
  const size_t pointer_size = header.read<u8>();
  if (instruction_size_ == 0 || pointer_size != (file.is_64_bit() ? 8 : 4)) return false;
  const auto part = [&] { return bytes_from(table, take_unsigned(header, pointer_size)); };

  const u64 count = take_unsigned(header, pointer_size);
  header.skip(pointer_size);  // the number of files
  // From Go 1.18 on, functions start at 32-bit offsets from the text.
  const bool relative = magic != kGo116;
  const u64 text = relative ? go_text_start(file, address + table.size() - header.left()) : 0;
  if (relative) header.skip(pointer_size);
  const size_t field_size = relative ? sizeof(u32) : pointer_size;
  const Bytes names = part();
  unit_files_ = part();
  file_names_ = part();
  values_ = part();
  const Bytes records = part();
  if (!header.ok() || (relative && text == 0) || count > records.size() / (2 * field_size)) return false;

  // Pairs of a start and the offset of a record, and then the end of the last function.
  ByteReader index(records);
  functions_.clear();
  for (u64 start = text + take_unsigned(index, field_size), left = count; left != 0; --left) {
    const Bytes record = bytes_from(bytes_from(records, take_unsigned(index, field_size)), field_size);
    const u64 end = text + take_unsigned(index, field_size);
    if (end < start) break;
    functions_.push_back({start, end, c_string_in(names, word_in(record, 0)), record});
    start = end;
  }
  return !functions_.empty();
}

/// Decodes a table of steps: a zigzag change of the value, and a distance in instructions of the smallest size.
std::vector<GoTable::ValueRun> GoTable::runs_at(u32 offset, const Entry& function) const {
  std::vector<ValueRun> runs;
  ByteReader reader(offset == 0 ? Bytes{} : bytes_from(values_, offset));
  for (ValueRun run{function.start, ~u32{0}}; run.end < function.end;) {
    const u32 change = take_varint(reader);
    run.value += (change & 1) != 0 ? ~(change >> 1) : change >> 1;
    run.end = std::min(run.end + u64{take_varint(reader)} * instruction_size_, function.end);
    if ((change == 0 && !runs.empty()) || !reader.ok()) break;
    runs.push_back(run);
  }
  return runs;
}

std::vector<LineRow> GoTable::rows(const Entry& function) const {
  enum : u8 { kFileTable = 4, kLineTable = 5, kFirstFileOfUnit = 7 };  // words of a record, after the function's start
  const std::vector<ValueRun> files = runs_at(word_in(function.record, kFileTable), function);
  const std::vector<ValueRun> lines = runs_at(word_in(function.record, kLineTable), function);
  const u64 first_file = word_in(function.record, kFirstFileOfUnit);
  std::vector<LineRow> rows;
  u64 start = function.start;
  for (auto file = files.begin(), line = lines.begin(); file != files.end() && line != lines.end();) {
    const u64 end = std::min(file->end, line->end);
    rows.push_back({start, end, c_string_in(file_names_, word_in(unit_files_, first_file + file->value)), line->value});
    start = end;
    if (file->end == end) ++file;
    if (line->end == end) ++line;
  }
  return rows;
}

std::optional<LineRow> GoTable::row_at(u64 address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {}, &Entry::start);
  if (after == functions_.begin()) return std::nullopt;
  for (const LineRow& row : rows(after[-1])) {
    if (address < row.end) return row;
  }
  return std::nullopt;
}

}  // namespace ptdecode
