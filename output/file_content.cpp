#include "output/file_content.h"

#include <elf.h>
#include <fnmatch.h>

#include <filesystem>
#include <fstream>

#include "session/binaries/file_image.h"
#include "session/bundle/layout.h"
#include "session/perfdata/decompressor.h"
#include "session/perfdata/format.h"

namespace ptdecode {
namespace {

/// The first bytes of a file; of a compressed one, those of its expansion.
std::string head_of(const std::string& path, bool& compressed) {
  constexpr size_t kPiece = 512;
  constexpr size_t kMostPieces = 512;  // zstd yields nothing before the end of a block, which has up to 128 KiB
  std::ifstream file(path, std::ios::binary);
  const auto next_piece = [&] {
    std::string piece(kPiece, '\0');
    piece.resize(file.read(piece.data(), kPiece).gcount());
    return piece;
  };
  std::string piece = next_piece();
  const auto decompressor = piece.size() < sizeof(u32) ? nullptr : Decompressor::detect(bytes_of(piece));
  compressed = decompressor != nullptr;
  if (!compressed) return piece;
  std::string head;
  const auto keep = [&](Bytes bytes) { head.append(bytes.begin(), bytes.end()); };
  for (size_t count = 0; count < kMostPieces && head.size() < kPiece && !piece.empty(); ++count) {
    if (!decompressor->feed(bytes_of(piece), keep)) break;
    piece = next_piece();
  }
  return head;
}

bool may_have_trace(const std::string& head) {
  const auto header = ByteReader(bytes_of(head)).read<perf_file::Header>();
  const bool is_pipe = header.size != sizeof header;  // its features come later, as records
  return is_pipe || header.has(perf_file::kFeatureAuxtrace);
}

}  // namespace

Content content_of(const std::string& path) {
  if (!is_file(path)) return Content::Result;
  bool compressed = false;
  const std::string head = head_of(path, compressed);
  if (head.starts_with("PERFILE2")) return compressed || may_have_trace(head) ? Content::Trace : Content::Samples;
  if (head.starts_with("2ELIFREP")) return Content::Trace;
  if (head.starts_with(bundle_layout::kManifest)) return Content::Bundle;
  if (head.starts_with(ELFMAG) || head.starts_with("DTiJ")) return Content::Code;

  const std::filesystem::path place = std::filesystem::absolute(path);
  const auto is_named = [&](const char* pattern) { return fnmatch(pattern, place.filename().c_str(), 0) == 0; };
  if (is_named("perf-[0-9]*.map") || place.parent_path().filename() == "kcore_dir") return Content::Code;
  const bool is_part =
      is_named("data.[0-9]*") && head_of(place.parent_path() / "data", compressed).starts_with("PERFILE2");
  return is_part ? Content::Trace : Content::Result;
}

const char* describe(Content content) {
  switch (content) {
    case Content::Result: return "a result";
    case Content::Samples:
    case Content::Trace: return "a recording";
    case Content::Bundle: return "a bundle";
    case Content::Code: return "a binary or a map of code";
  }
  return "";
}

}  // namespace ptdecode
