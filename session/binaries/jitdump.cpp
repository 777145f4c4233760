#include "session/binaries/jitdump.h"

#include <algorithm>
#include <unordered_map>

namespace ptdecode {
namespace {

constexpr u32 kMagic = 0x4A695444;
constexpr u64 kArchTimestamps = 1;

struct JitdumpHeader {
  u32 magic, version, size, machine, reserved, pid;
  u64 time, flags;
};

enum class RecordType : u32 { Load = 0, Move = 1, DebugInfo = 2 };

struct RecordHeader {
  RecordType type;
  u32 size;
  u64 time;
};

struct LoadFields {
  u32 pid, tid;
  u64 vma, address, size, index;
};

struct MoveFields {
  u32 pid, tid;
  u64 vma, old_address, new_address, size, index;
};

std::string_view take_string(ByteReader& reader) {
  const Bytes rest = reader.rest();
  return reader.text(std::find(rest.begin(), rest.end(), 0) - rest.begin() + 1);
}

std::vector<Jitdump::Line> take_lines(ByteReader& reader) {
  std::vector<Jitdump::Line> lines;
  for (u64 left = reader.read<u64>(); left > 0 && reader.ok(); --left) {
    Jitdump::Line line{reader.read<u64>(), reader.read<u32>()};
    reader.skip(sizeof(u32));  // the discriminator
    line.file = take_string(reader);
    if (line.file == "\xff") line.file = lines.empty() ? "" : lines.back().file;
    if (reader.ok()) lines.push_back(line);
  }
  std::stable_sort(lines.begin(), lines.end(), [](auto& a, auto& b) { return a.address < b.address; });
  return lines;
}

}  // namespace

Jitdump parse_jitdump(Bytes bytes) {
  Jitdump dump;
  ByteReader file(bytes);
  const auto header = file.read<JitdumpHeader>();
  file.skip(header.size - sizeof header);
  if (!file.ok() || header.magic != kMagic) {
    dump.error = "is not a jitdump file";
    return dump;
  }
  dump.arch_timestamps = (header.flags & kArchTimestamps) != 0;
  dump.start_time = header.time;

  std::unordered_map<u64, std::vector<Jitdump::Line>> coming_lines;  // by address: they precede their code
  std::unordered_map<u64, size_t> body_of_index;
  while (file.left() > 0) {
    const size_t offset = bytes.size() - file.left();
    const auto record = file.read<RecordHeader>();
    ByteReader reader(file.take(record.size - sizeof record));
    if (record.type == RecordType::Load) {
      const auto fields = reader.read<LoadFields>();
      Jitdump::Body body{fields.address, fields.index, take_string(reader), reader.take(fields.size)};
      if (auto lines = coming_lines.extract(body.address)) body.lines = std::move(lines.mapped());
      if (reader.ok() && !body.code.empty()) {
        body_of_index[body.index] = dump.bodies.size();
        dump.placements.push_back({record.time, body.address, dump.bodies.size()});
        dump.bodies.push_back(std::move(body));
      }
    } else if (record.type == RecordType::Move) {
      const auto fields = reader.read<MoveFields>();
      const auto body = body_of_index.find(fields.index);
      if (reader.ok() && body != body_of_index.end()) {
        dump.placements.push_back({record.time, fields.new_address, body->second});
      }
    } else if (record.type == RecordType::DebugInfo) {
      const auto address = reader.read<u64>();
      coming_lines[address] = take_lines(reader);
    }
    if (!file.ok() || !reader.ok()) {
      dump.error = "is truncated or damaged at byte " + std::to_string(offset);
      break;
    }
  }
  return dump;
}

}  // namespace ptdecode
