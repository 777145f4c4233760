// usage: crowd DIRECTORY THREADS
// Writes DIRECTORY/perf.data and DIRECTORY/symfs, and prints the number of instructions in the trace. The threads of
// one process take turns on four cpus. Each maps ten pieces of a library of its own, and runs in those and in ten that
// were mapped before.
#include <elf.h>

#include <cstdio>
#include <random>

#include "tests/support/paths.h"
#include "tests/support/pt_packets.h"
#include "tests/support/recording_builder.h"

namespace ptdecode::test {
namespace {

constexpr i32 kPid = 100;
constexpr u64 kCpus = 4;
constexpr u64 kMappingsPerThread = 10;
constexpr u64 kPieceSize = 64;
constexpr u64 kCodeOffset = 256;
constexpr u64 kInstructionsPerVisit = 13;

u64 address_of(u64 mapping) { return 0x10000000 + mapping * 0x1000; }

std::string library() {
  constexpr u64 kSize = kCodeOffset + kMappingsPerThread * kPieceSize;
  const Elf64_Ehdr header{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                          .e_type = ET_DYN,
                          .e_machine = EM_X86_64,
                          .e_version = EV_CURRENT,
                          .e_phoff = sizeof(Elf64_Ehdr),
                          .e_ehsize = sizeof(Elf64_Ehdr),
                          .e_phentsize = sizeof(Elf64_Phdr),
                          .e_phnum = 1};
  std::string file = ByteWriter().put(header, Elf64_Phdr{PT_LOAD, PF_R | PF_X, 0, 0, 0, kSize, kSize, 0x1000}).str();
  for (u64 offset = kCodeOffset; offset < kSize; offset += kPieceSize) {
    file.resize(offset);
    file += "\x90\x74\xfd\xff\xe0";  // 1: nop; jz 1b; jmp *%rax
  }
  file.resize(kSize);
  return file;
}

u64 write_crowd(const std::filesystem::path& directory, u64 threads) {
  RecordingBuilder recording;
  recording.intel_pt().thread(kPid).at(1).exec("crowd");
  std::mt19937_64 random(threads);
  for (u64 thread = 0; thread < threads; ++thread) {
    const u64 time = 1000 * (thread + 1);
    const u64 first = thread * kMappingsPerThread;
    const auto tid = static_cast<i32>(kPid + 1 + thread);
    const std::string path = "lib/" + std::to_string(thread) + ".so";
    write_file(directory / "symfs" / path, library());
    recording.cpu(static_cast<i32>(thread % kCpus)).at(time).thread(kPid).fork(kPid, tid);
    recording.thread(kPid, tid).comm("worker-" + std::to_string(thread)).switch_in();

    PtPackets packets;
    packets.sync(0, time + 100).pge(address_of(first));
    for (u64 piece = 0; piece < kMappingsPerThread; ++piece) {
      recording.mmap(address_of(first + piece), kPieceSize, "/" + path, kCodeOffset + piece * kPieceSize);
      if (piece != 0) packets.tip(address_of(first + piece));
      packets.tnt("TTTTTN").tip(address_of(random() % (first + 1))).tnt("TTTTTN");
    }
    recording.at(time + 500).trace(packets.pgd().bytes()).switch_out().round();
  }
  write_file(directory / "perf.data", recording.file());
  return threads * kMappingsPerThread * 2 * kInstructionsPerVisit;
}

}  // namespace
}  // namespace ptdecode::test

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::runtime_error("expected DIRECTORY THREADS");
    std::printf("%lu\n", ptdecode::test::write_crowd(argv[1], std::stoul(argv[2])));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "crowd: %s\n", error.what());
    return 1;
  }
  return 0;
}
