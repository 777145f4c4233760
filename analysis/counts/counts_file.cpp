#include "analysis/counts/counts_file.h"

#include "analysis/counts/sums.h"

namespace ptdecode::counts {
namespace {

bool read_binary(ByteReader& in, BinaryCounts& binary) {
  const auto path = [&] {
    binary.paths.push_back(saved::take_text(in));
    return true;
  };
  const auto range = [&] {
    binary.ranges.push_back({in.read<u64>(), in.read<u64>(), in.read<u8>() != 0, in.read<u64>()});
    return binary.ranges.back().first <= binary.ranges.back().last;
  };
  const auto branch = [&] {
    binary.branches.push_back({in.read<u64>(), in.read<u64>(), in.read<BranchCount::Kind>(), in.read<u64>()});
    return binary.branches.back().kind <= BranchCount::Kind::Return;
  };
  binary.build_id = saved::take_text(in);
  return binary.build_id.size() % 2 == 0 &&
         binary.build_id.find_first_not_of("0123456789abcdef") == std::string::npos && saved::read_list(in, path) &&
         !binary.paths.empty() && saved::read_list(in, range) && saved::read_list(in, branch);
}

void put_binaries(ByteWriter& out, const std::vector<BinaryCounts>& binaries) {
  out.put(u64{binaries.size()});
  for (const BinaryCounts& binary : binaries) {
    saved::put_text(out, binary.build_id);
    out.put(u64{binary.paths.size()});
    for (const std::string& path : binary.paths) saved::put_text(out, path);
    out.put(u64{binary.ranges.size()});
    for (const RangeCount& range : binary.ranges) out.put(range.first, range.last, range.thumb, range.count);
    out.put(u64{binary.branches.size()});
    for (const BranchCount& branch : binary.branches) out.put(branch.from, branch.to, branch.kind, branch.count);
  }
}

}  // namespace

std::string encode(const Recordings& recordings, const std::vector<BinaryCounts>& binaries) {
  return saved::encode(kFormat, recordings, [&](ByteWriter& out) { put_binaries(out, binaries); });
}

void decode(std::string_view bytes, const std::string& name, Recordings& recordings,
            std::vector<BinaryCounts>& binaries) {
  recordings = saved::decode(kFormat, bytes, name, [&](ByteReader& in) {
    return saved::read_list(in, [&] { return read_binary(in, binaries.emplace_back()); });
  });
  normalize(binaries);
}

}  // namespace ptdecode::counts
