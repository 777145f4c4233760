// A qemu-user plugin that records each thread's blocks, stack pointer and system calls (see format.h):
//
//     -plugin capture.so,dir=DIRECTORY,root=GUEST_ROOT
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string>
#include <vector>

#include "tests/sim/capture/format.h"
#include "tests/sim/capture/turns.h"

// The part of version 1 of QEMU's plugin interface that is used. Debian 12 ships no header for it.
extern "C" {
struct QemuBlock;
struct QemuInsn;
struct QemuInfo {
  const char* target_name;
};
using QemuSyscallHook = void(uint64_t, unsigned, int64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                             uint64_t, uint64_t);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, QemuBlock*));
void qemu_plugin_register_vcpu_tb_exec_cb(QemuBlock*, void (*)(unsigned, void*), int, void*);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t, QemuSyscallHook*);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t, void (*)(uint64_t, unsigned, int64_t, int64_t));
size_t qemu_plugin_tb_n_insns(const QemuBlock*);
uint64_t qemu_plugin_tb_vaddr(const QemuBlock*);
QemuInsn* qemu_plugin_tb_get_insn(const QemuBlock*, size_t);
void* qemu_plugin_insn_haddr(const QemuInsn*);
const char* qemu_plugin_path_to_binary();
uint64_t qemu_plugin_start_code();
[[gnu::visibility("default")]] int qemu_plugin_version = 1;
}

namespace ptdecode::sim {
namespace {

struct Guest {
  std::string_view name;
  size_t word_size;
  size_t sp_offset, thumb_offset;  // in QEMU 7.2's CPUArchState
  int64_t read, write, mmap, munmap, clone, execve, exit, exit_group, wait4, futex, sched_yield, rt_sigreturn;
  int64_t clock_nanosleep, fstatat;  // the latter is -1 where no program needs it
};

constexpr std::array kGuests = {
    Guest{"x86_64", 8, 32, 0, 0, 1, 9, 11, 56, 59, 60, 231, 61, 202, 24, 15, 230, 262},
    Guest{"i386", 4, 16, 0, 3, 4, 192, 91, 120, 11, 1, 252, 114, 240, 158, 173, 267, -1},
    Guest{"aarch64", 8, 312, 0, 63, 64, 222, 215, 220, 221, 93, 94, 260, 98, 124, 139, 115, 79},
    Guest{"arm", 4, 52, 333, 3, 4, 192, 91, 120, 11, 1, 248, 114, 240, 158, 173, 265, -1},
};

// Never destroyed, because threads still wait in it when their process exits.
Turns* turns;

struct ThreadState {
  // QEMU has cleared the word that pthread_join() waits on by now.
  ~ThreadState() {
    if (exiting) turns->pass();
  }

  std::vector<uint64_t> words;
  std::array<uint64_t, 5> arguments{};  // of the system call in progress
  uint64_t sp = 0;
  Turns::Waiter waiter;
  bool exiting = false;
};

const Guest* guest;
std::string directory, root;
uint64_t guest_base;
pid_t main_tid;
thread_local ThreadState self;

// The file is open only while it is written, so that the guest never meets a foreign descriptor.
void flush() {
  const std::string path = directory + "/" + (gettid() == main_tid ? "main" : std::to_string(gettid()));
  const int fd = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0644);
  const ssize_t size = self.words.size() * 8;
  if (fd < 0 || write(fd, self.words.data(), size) != size) {
    std::perror(path.c_str());
    std::abort();
  }
  close(fd);
  self.words.clear();
}

void put(Tag tag, uint64_t value) { self.words.push_back(static_cast<uint64_t>(tag) << kTagShift | value); }

void put(std::string_view text) {
  self.words.push_back(text.size());
  const size_t first = self.words.size();
  self.words.resize(first + (text.size() + 7) / 8);
  std::copy(text.begin(), text.end(), reinterpret_cast<char*>(self.words.data() + first));
}

uint64_t guest_word(uint64_t value) { return guest->word_size == 8 ? value : static_cast<uint32_t>(value); }
char* guest_memory(uint64_t address) { return reinterpret_cast<char*>(guest_base + guest_word(address)); }

// Version 1 of the interface cannot read registers. But this is called straight from translated code, which on an
// x86-64 host keeps the address of the guest's registers in RBP: the word that our own frame saved.
void on_block(unsigned /*vcpu*/, void* word) {
  const uint8_t* registers = *static_cast<const uint8_t**>(__builtin_frame_address(0));
  if (self.words.size() >= 1 << 16) flush();  // before the block, which on_syscall may take back
  uint64_t sp = 0;
  std::memcpy(&sp, registers + guest->sp_offset, guest->word_size);
  if (sp != self.sp) put(Tag::StackPointer, self.sp = sp);
  const bool thumb = guest->thumb_offset != 0 && registers[guest->thumb_offset] != 0;
  self.words.push_back(reinterpret_cast<uint64_t>(word) | thumb);
}

void on_translate(uint64_t /*id*/, QemuBlock* block) {
  const uint64_t address = qemu_plugin_tb_vaddr(block);
  if (main_tid == 0) {
    main_tid = gettid();
    guest_base = reinterpret_cast<uint64_t>(qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(block, 0))) - address;
    put(Tag::Start, qemu_plugin_start_code());
    put(std::filesystem::absolute(qemu_plugin_path_to_binary()).native());
    put(root);
  }
  const uint64_t word = qemu_plugin_tb_n_insns(block) << kTagShift | address;
  qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, 0, reinterpret_cast<void*>(word));
}

Syscall classify(int64_t number) {
  if (number == guest->exit) return Syscall::Exit;
  if (number == guest->exit_group) return Syscall::ExitGroup;
  if (number == guest->wait4) return Syscall::Wait;
  if (number == guest->read) return Syscall::Read;
  if (number == guest->futex || number == guest->sched_yield) return Syscall::Sleep;
  return number == guest->rt_sigreturn ? Syscall::Sigreturn : Syscall::Other;
}

// Threads take turns where one would sleep or wait.
void take_turns(int64_t number) {
  const auto& [a0, a1, a2, a3, a4] = self.arguments;
  const int operation = static_cast<int>(a1) & FUTEX_CMD_MASK;
  if (number == guest->futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET)) {
    self.waiter.futex = reinterpret_cast<const uint32_t*>(guest_memory(a0));
    self.waiter.value = a2;
    self.waiter.has_timeout = a3 != 0;
    turns->yield(self.waiter);
  } else if (number == guest->sched_yield || number == guest->clock_nanosleep) {
    turns->yield(self.waiter);
  } else if (number == guest->clone && (a0 & CLONE_THREAD)) {
    turns->join(self.waiter);
  }
  self.exiting = number == guest->exit;
}

void on_syscall(uint64_t /*id*/, unsigned /*vcpu*/, int64_t number, uint64_t a0, uint64_t a1, uint64_t a2, uint64_t a3,
                uint64_t a4, uint64_t /*a5*/, uint64_t /*a6*/, uint64_t /*a7*/) {
  self.arguments = {a0, a1, a2, a3, a4};
  self.sp = 0;  // the next block may start a new file
  if (number == guest->write && static_cast<int>(a0) == -2) {
    // See programs/fault.h. The handler's block goes, with the stack pointer that it began with.
    self.words.resize(self.words.size() - 2);
    put(Tag::Fault, guest_word(a1) & kValueMask);
  }
  put(Tag::Syscall, static_cast<uint64_t>(classify(number)));
  if (number == guest->execve) {
    put(Tag::Exec, 0);
    put(std::filesystem::absolute(guest_memory(a0)).native());
  } else if (number == guest->write && static_cast<int>(a0) == -1) {
    // A program announces generated code with write(-1, CODE, SIZE, NAME).
    put(Tag::Jit, guest_word(a1));
    put({guest_memory(a1), a2});
    put(guest_memory(a3));
  }
  flush();  // the call may not return, or may return twice
  take_turns(number);
}

void on_syscall_return(uint64_t /*id*/, unsigned /*vcpu*/, int64_t number, int64_t result) {
  const auto& [a0, a1, a2, a3, a4] = self.arguments;
  const bool failed = result < 0 && result > -4096;
  const bool starts_thread = number == guest->clone && (a0 & CLONE_THREAD);
  if (failed && starts_thread) turns->leave();
  if (failed) return;
  if (number == guest->munmap) {
    put(Tag::Munmap, guest_word(a0));
    self.words.push_back(a1);
  } else if (number == guest->mmap && (a2 & PROT_EXEC) && !(a3 & MAP_ANONYMOUS)) {
    put(Tag::Mmap, guest_word(result));
    put(std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(a4)).native());
  } else if (number == guest->clone && result != 0) {
    put(starts_thread ? Tag::Thread : Tag::Fork, result);
    if (starts_thread) Turns::await(self.waiter);
  } else if (number == guest->clone) {
    turns->forget_others();
  } else if (number == guest->fstatat) {
    // The loader compares the devices of libraries, which depend on where the build is. st_dev is the first word.
    std::fill_n(guest_memory(a2), guest->word_size, 1);
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int qemu_plugin_install(uint64_t id, const QemuInfo* info, int argc,
                                                                  char** argv) {
  for (const Guest& candidate : kGuests) {
    if (candidate.name == info->target_name) guest = &candidate;
  }
  for (int i = 0; i < argc; i++) {
    const std::string_view argument = argv[i];
    if (argument.starts_with("dir=")) directory = argument.substr(4);
    if (argument.starts_with("root=")) root = argument.substr(5);
  }
  if (guest == nullptr || directory.empty()) return 1;
  turns = new Turns;
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
  qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
  qemu_plugin_register_vcpu_syscall_ret_cb(id, on_syscall_return);
  return 0;
}

}  // namespace ptdecode::sim
