#include "session/file_mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <mutex>

#include "session/bus_errors.h"

namespace ptdecode {

/// A signal handler may take no lock, so mappings are listed in a fixed table of atomics.
struct FileMapping::Slot {
  std::atomic<u8*> start;  ///< null while the slot is free
  std::atomic<size_t> size;
  std::atomic<bool> shrunk;
  Slot* next_free = nullptr;
};

namespace {

std::array<FileMapping::Slot, FileMapping::kMost> mapping_slots;
std::atomic<size_t> slots_ever_used;
FileMapping::Slot* first_free_slot = nullptr;
std::mutex slots_mutex;
bool catches_bus_errors = false;

FileMapping::Slot* slot_around(const void* address) {
  for (FileMapping::Slot& slot : std::span(mapping_slots).first(slots_ever_used)) {
    const auto start = reinterpret_cast<uintptr_t>(slot.start.load());
    if (start != 0 && reinterpret_cast<uintptr_t>(address) - start < slot.size) return &slot;
  }
  return nullptr;
}

/// The offset in the mapping of the page that holds `address`.
size_t page_in(const FileMapping::Slot& slot, const void* address) {
  const size_t page_size = getpagesize();
  return (static_cast<const u8*>(address) - slot.start.load()) / page_size * page_size;
}

void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  if (FileMapping::Slot* slot = info->si_code == BUS_ADRERR ? slot_around(info->si_addr) : nullptr) {
    slot->shrunk = true;
    const size_t lost = page_in(*slot, info->si_addr);
    constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    if (mmap(slot->start + lost, slot->size - lost, PROT_READ, kFlags, -1, 0) != MAP_FAILED) return;
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void catch_bus_errors() {
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  catches_bus_errors = sigaction(SIGBUS, &action, nullptr) == 0;
}

bool bus_errors_are_caught() { return catches_bus_errors; }

std::unique_ptr<FileMapping> FileMapping::map(int file, u64 size) {
  const std::lock_guard lock(slots_mutex);
  if (first_free_slot == nullptr && slots_ever_used == kMost) {
    errno = ENFILE;
    return nullptr;
  }
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (start == MAP_FAILED) return nullptr;
  Slot& slot = first_free_slot != nullptr ? *first_free_slot : mapping_slots[slots_ever_used++];
  first_free_slot = slot.next_free;
  slot.size = size;
  slot.shrunk = false;
  slot.start = static_cast<u8*>(start);
  return std::make_unique<FileMapping>(slot);
}

FileMapping::~FileMapping() {
  const std::lock_guard lock(slots_mutex);
  munmap(slot_.start.exchange(nullptr), slot_.size);
  slot_.next_free = first_free_slot;
  first_free_slot = &slot_;
}

void FileMapping::release_pages(Bytes bytes) {
  const std::lock_guard lock(slots_mutex);
  const Slot* slot = bytes.empty() ? nullptr : slot_around(bytes.data());
  if (slot == nullptr) return;
  u8* first = slot->start + page_in(*slot, bytes.data());
  madvise(first, bytes.data() + bytes.size() - first, MADV_DONTNEED);
}

Bytes FileMapping::bytes() const { return {slot_.start.load(), slot_.size.load()}; }

bool FileMapping::has_shrunk() const { return slot_.shrunk.load(std::memory_order_relaxed); }

}  // namespace ptdecode
