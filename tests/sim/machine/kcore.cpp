#include <elf.h>

#include "tests/sim/machine/kernel.h"

namespace ptdecode::sim {
namespace {

Bytes core_file(const std::vector<Mapping>& maps) {
  Elf64_Ehdr header{{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                    ET_CORE,
                    EM_X86_64,
                    EV_CURRENT,
                    0,
                    sizeof(Elf64_Ehdr),
                    0,
                    0,
                    sizeof(Elf64_Ehdr),
                    sizeof(Elf64_Phdr),
                    static_cast<Elf64_Half>(maps.size()),
                    0,
                    0,
                    0};
  Bytes file = Bytes().object(header);
  Bytes text;
  for (const Mapping& map : maps) {
    const uint64_t size = map.image->map_size();
    file.object(Elf64_Phdr{PT_LOAD, PF_R | PF_W | PF_X, kPageSize + text.size(), map.image->code_address + map.bias, 0,
                           size, size, kPageSize});
    text.add(map.image->code).pad(kPageSize);
  }
  return file.pad(kPageSize).add(text);
}

}  // namespace

void write_kcore_dir(const fs::path& directory, const std::vector<Mapping>& maps) {
  Bytes kallsyms;
  Bytes modules;
  for (const Mapping& map : maps) {
    const Image& image = *map.image;
    const bool vmlinux = &map == &maps.front();
    const uint64_t start = image.code_address + map.bias;
    const std::string name = fs::path(image.name()).stem();
    if (vmlinux) kallsyms.chars(fmt::format("{0:016x} T _text\n{0:016x} T _stext\n", start));
    for (const auto& [address, function] : image.functions()) {
      kallsyms.chars(
          fmt::format("{:016x} T {}{}\n", address + map.bias, function.name, vmlinux ? "" : "\t[" + name + "]"));
    }
    if (vmlinux) {
      kallsyms.chars(fmt::format("{:016x} T _etext\n", start + image.code.size()));
    } else {
      modules.chars(fmt::format("{} {} 0 - Live {:#x}\n", name, image.map_size(), start));
    }
  }
  write_file(directory / "kallsyms", kallsyms);
  write_file(directory / "modules", modules);
  write_file(directory / "kcore", core_file(maps));
}

}  // namespace ptdecode::sim
