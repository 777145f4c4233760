#include "session/file_mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <mutex>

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
struct sigaction earlier_bus_action;
size_t system_page_size = 0;

FileMapping::Slot* slot_around(const void* address) {
  for (FileMapping::Slot& slot : std::span(mapping_slots).first(slots_ever_used)) {
    const auto start = reinterpret_cast<uintptr_t>(slot.start.load());
    if (start != 0 && reinterpret_cast<uintptr_t>(address) - start < slot.size) return &slot;
  }
  return nullptr;
}

/// The offset in the mapping of the page that holds `address`.
size_t page_in(const FileMapping::Slot& slot, const void* address) {
  return (static_cast<const u8*>(address) - slot.start.load()) / system_page_size * system_page_size;
}

void on_bus_error(int signal, siginfo_t* info, void* context) {
  if (FileMapping::Slot* slot = info->si_code == BUS_ADRERR ? slot_around(info->si_addr) : nullptr) {
    slot->shrunk = true;
    const size_t lost = page_in(*slot, info->si_addr);
    constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    if (mmap(slot->start + lost, slot->size - lost, PROT_READ, kFlags, -1, 0) != MAP_FAILED) return;
  }
  if (earlier_bus_action.sa_handler == SIG_DFL || earlier_bus_action.sa_handler == SIG_IGN) {
    sigaction(SIGBUS, &earlier_bus_action, nullptr);
    raise(signal);
  } else if ((earlier_bus_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_bus_action.sa_sigaction(signal, info, context);
  } else {
    earlier_bus_action.sa_handler(signal);
  }
}

/// Installed for as long as this code is loaded.
struct BusErrorHandler {
  BusErrorHandler() {
    system_page_size = getpagesize();
    struct sigaction action {};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGBUS, &action, &earlier_bus_action);
  }

  ~BusErrorHandler() {
    struct sigaction current {};
    sigaction(SIGBUS, nullptr, &current);
    if (current.sa_sigaction == on_bus_error) sigaction(SIGBUS, &earlier_bus_action, nullptr);
  }
};

}  // namespace

std::unique_ptr<FileMapping> FileMapping::map(int file, u64 size) {
  static const BusErrorHandler handler;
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
