// Bundles. An input that is not compressed is taken for the tar inside one, since few changes survive zstd's checks.
#include <fmt/core.h>
#include <zstd.h>

#include <numeric>

#include "session/bundle/bundle.h"
#include "session/bundle/bundle_writer.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/samples.h"

namespace ptdecode::fuzz {
namespace {

constexpr size_t kBlock = 512;

// Places in a tar header.
constexpr size_t kSize = 124;
constexpr size_t kChecksum = 148;
constexpr size_t kType = 156;
constexpr size_t kMagic = 257;

std::string member(std::string_view name, char type, std::string_view contents = {}) {
  std::string bytes(kBlock, '\0');
  bytes.replace(0, name.size(), name).replace(kSize, 11, fmt::format("{:011o}", contents.size()));
  bytes.replace(kType, 1, 1, type).replace(kMagic, 8, std::string("ustar") + '\0' + "00");
  return bytes.append(contents).append(-contents.size() % kBlock, '\0');
}

/// With the checksums of its headers set right.
std::string compressed(std::string tar) {
  for (size_t at = 0; at + kBlock <= tar.size(); at += kBlock) {
    if (tar.compare(at + kMagic, 5, "ustar") != 0) continue;
    const auto* header = reinterpret_cast<const u8*>(&tar.replace(at + kChecksum, 8, 8, ' ')[at]);
    tar.replace(at + kChecksum, 7, fmt::format("{:06o}", std::accumulate(header, header + kBlock, 0)) + '\0');
  }
  std::string bytes(ZSTD_compressBound(tar.size()), '\0');
  bytes.resize(ZSTD_compress(bytes.data(), bytes.size(), tar.data(), tar.size(), 1));
  return bytes;
}

}  // namespace

std::vector<std::string> seeds() {
  std::string packed;
  pack_bundle(session_of(test::open_case("pt-raytrace")), false, [&](std::string_view piece) { packed += piece; });
  const std::string start = member("ptdecode-bundle", '0', "version 1\nkallsyms\n") + member("perf.data", '0', "PERF");
  return {packed,
          start,
          start + member("symfs/", '5') + member("./symfs/opt//demo/program", '0', "\177ELF"),
          start + member("symfs/../up", '0'),
          start + member("link", '2') + member("link/below", '0'),
          start + member("pax", 'x', "16 path=symfs/a\n10 size=0\n") + member("b", '0'),
          start + member("././@LongLink", 'L', std::string(300, 'n')) + member("b", '0')};
}

void test_one(Bytes input) {
  require(std::filesystem::is_empty(scratch()), "earlier bundles left nothing behind");
  std::string bytes(as_text(input));
  if (ByteReader(input).read<u32>() != ZSTD_MAGICNUMBER) bytes = compressed(std::move(bytes));
  const auto bundle = Bundle::from_memory(bytes_of(bytes));
  if (!bundle) return;
  require(std::filesystem::exists(bundle->search_paths().recording), "a bundle has a recording");
  for (const auto& entry : std::filesystem::recursive_directory_iterator(scratch())) {
    require(entry.path().native().starts_with(bundle->folder()), "all members lie in the bundle's folder");
    require(!entry.is_symlink() && !entry.is_other(), "all members are plain files and folders");
  }
}

}  // namespace ptdecode::fuzz
