// usage: libipt_blocks DIRECTORY SYMFS
// Decodes the simulator's trace.pt and maps.txt with libipt's block decoder, and prints the number of instructions.
#include <intel-pt.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <vector>

namespace {

int checked(int status) {
  if (status < 0) throw std::runtime_error(pt_errstr(pt_errcode(status)));
  return status;
}

// Sections that come from the cache get libipt's own block cache, without which it is much slower.
void load_code(pt_image* image, pt_image_section_cache* cache, std::istream& maps, const std::string& symfs) {
  checked(pt_iscache_set_limit(cache, UINT64_MAX));  // or a section's blocks are dropped whenever the trace leaves it
  std::string name;
  for (uint64_t offset = 0, size = 0, address = 0; maps >> name >> std::hex >> offset >> size >> address;) {
    const int section = checked(pt_iscache_add_file(cache, (symfs + name).c_str(), offset, size, address));
    checked(pt_image_add_cached(image, cache, section, nullptr));
  }
}

uint64_t count_instructions(const std::filesystem::path& directory, const std::string& symfs) {
  std::vector<uint8_t> trace(std::filesystem::file_size(directory / "trace.pt"));
  std::ifstream(directory / "trace.pt", std::ios::binary).read(reinterpret_cast<char*>(trace.data()), trace.size());
  pt_config config;
  pt_config_init(&config);
  config.begin = trace.data();
  config.end = trace.data() + trace.size();

  const std::unique_ptr<pt_image_section_cache, decltype(&pt_iscache_free)> cache(pt_iscache_alloc(nullptr),
                                                                                  pt_iscache_free);
  const std::unique_ptr<pt_block_decoder, decltype(&pt_blk_free_decoder)> decoder(pt_blk_alloc_decoder(&config),
                                                                                  pt_blk_free_decoder);
  if (!cache || !decoder) throw std::runtime_error("cannot set up the decoder");
  std::ifstream maps(directory / "maps.txt");
  load_code(pt_blk_get_image(decoder.get()), cache.get(), maps, symfs);

  uint64_t instructions = 0;
  for (int status = pt_blk_sync_forward(decoder.get()); status != -pte_eos;) {
    if (checked(status) & pts_event_pending) {
      pt_event event;
      status = pt_blk_event(decoder.get(), &event, sizeof event);
    } else {
      pt_block block{};
      status = pt_blk_next(decoder.get(), &block, sizeof block);
      instructions += block.ninsn;
    }
  }
  return instructions;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::runtime_error("expected DIRECTORY SYMFS");
    std::printf("%lu\n", count_instructions(argv[1], argv[2]));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "libipt_blocks: %s\n", error.what());
    return 1;
  }
  return 0;
}
