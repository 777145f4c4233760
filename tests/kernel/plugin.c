// A plugin for qemu-system-x86_64 with one cpu, which logs each instruction between the guest's markers:
//
//     -d int -D interrupts.log -plugin plugin.so
//
// It writes executed.log, which execution.py reads. Both logs are in the current folder.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <x86intrin.h>

#include "tests/kernel/markers.h"

#define UNUSED __attribute__((unused))

// The part of version 1 of QEMU's plugin interface that is used. Debian 12 ships no header for it.
int qemu_plugin_version = 1;
void qemu_plugin_reset(uint64_t id, void (*done)(uint64_t));
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, void*));
void qemu_plugin_register_vcpu_insn_exec_cb(void* insn, void (*callback)(unsigned, void*), int flags, void* data);
size_t qemu_plugin_tb_n_insns(const void* block);
void* qemu_plugin_tb_get_insn(const void* block, size_t index);
const void* qemu_plugin_insn_data(const void* insn);
size_t qemu_plugin_insn_size(const void* insn);
uint64_t qemu_plugin_insn_vaddr(const void* insn);

// An instruction that is about to run. It may still fault.
struct Entry {
  uint64_t address;
  uint64_t host_tsc;
  uint64_t interrupted;  // if it is the first of an interrupt's or fault's handler: where the cpu was; else 0
  uint8_t size;
  uint8_t bytes[15];
};

struct Instruction {
  struct Entry entry;
  uint64_t usual_successor;  // where it has led without an interrupt
};

static uint64_t plugin_id;
static FILE* interrupts;
static FILE* executed;  // open between the markers
static struct Instruction* previous;

static FILE* must_open(const char* path, const char* mode) {
  FILE* file = fopen(path, mode);
  if (file != NULL) return file;
  perror(path);
  abort();
}

static int is_marker(const void* insn, enum Marker marker) {
  const uint8_t* bytes = qemu_plugin_insn_data(insn);
  const uint32_t value = marker;
  return qemu_plugin_insn_size(insn) == 7 && memcmp(bytes, "\x0f\x1f\x80", 3) == 0 && memcmp(bytes + 3, &value, 4) == 0;
}

// The interface tells nothing of interrupts, so they are read from QEMU's own log. " i=1 " is an INT instruction.
static uint64_t newly_interrupted(void) {
  uint64_t address = 0;
  char line[512];
  clearerr(interrupts);
  while (fgets(line, sizeof line, interrupts) != NULL) {
    const char* pc = strstr(line, " pc=");
    if (address == 0 && pc != NULL && strstr(line, " i=0 ") != NULL) address = strtoull(pc + 4, NULL, 16);
  }
  return address;
}

static void on_instruction(UNUSED unsigned cpu, void* data) {
  if (executed == NULL) return;
  struct Instruction* instruction = data;
  struct Entry entry = instruction->entry;
  // Reading the log is slow, and the slower the guest runs, the more of its trace is timer ticks.
  if (previous != NULL && entry.address != previous->usual_successor) {
    if (entry.address >> 63 != 0) entry.interrupted = newly_interrupted();
    if (entry.interrupted == 0) previous->usual_successor = entry.address;
  }
  previous = instruction;
  entry.host_tsc = __rdtsc();
  if (fwrite(&entry, sizeof entry, 1, executed) != 1) abort();
}

static void on_start(UNUSED unsigned cpu, UNUSED void* data) {
  interrupts = must_open("interrupts.log", "r");
  if (fseek(interrupts, 0, SEEK_END) != 0) abort();
  executed = must_open("executed.log", "w");
}

static void on_stop(UNUSED unsigned cpu, UNUSED void* data) {
  if (executed == NULL || fclose(executed) != 0) abort();
  executed = NULL;
  qemu_plugin_reset(plugin_id, NULL);
}

static void instrument_all(UNUSED uint64_t id, void* block) {
  for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
    void* insn = qemu_plugin_tb_get_insn(block, i);
    if (is_marker(insn, kMarkerStart) || is_marker(insn, kMarkerStop)) {
      qemu_plugin_register_vcpu_insn_exec_cb(insn, is_marker(insn, kMarkerStart) ? on_start : on_stop, 0, NULL);
    }
    struct Instruction* instruction = calloc(1, sizeof *instruction);  // never freed: QEMU does not say when it may be
    if (instruction == NULL) abort();
    struct Entry* entry = &instruction->entry;
    entry->address = qemu_plugin_insn_vaddr(insn);
    entry->size = qemu_plugin_insn_size(insn);
    instruction->usual_successor = entry->address + entry->size;
    memcpy(entry->bytes, qemu_plugin_insn_data(insn), entry->size);
    qemu_plugin_register_vcpu_insn_exec_cb(insn, on_instruction, 0, instruction);
  }
}

static void after_reset(uint64_t id) { qemu_plugin_register_vcpu_tb_trans_cb(id, instrument_all); }

// A reset drops all translations. So the boot and perf's start run at full speed, without any callback.
static void on_prepare(UNUSED unsigned cpu, UNUSED void* data) { qemu_plugin_reset(plugin_id, after_reset); }

static void await_prepare(UNUSED uint64_t id, void* block) {
  for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
    void* insn = qemu_plugin_tb_get_insn(block, i);
    if (is_marker(insn, kMarkerPrepare)) qemu_plugin_register_vcpu_insn_exec_cb(insn, on_prepare, 0, NULL);
  }
}

int qemu_plugin_install(uint64_t id, UNUSED const void* info, UNUSED int argc, UNUSED char** argv) {
  plugin_id = id;
  qemu_plugin_register_vcpu_tb_trans_cb(id, await_prepare);
  return 0;
}
