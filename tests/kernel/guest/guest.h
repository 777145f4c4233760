// What the programs inside the emulated machine share.
#pragma once

#include <fcntl.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// A pair of sockets that init opens. What the job attaches to them outlives it, until perf has read its code.
enum { kSendingSocket = 50, kReceivingSocket = 51 };

static inline long checked(long result, const char* call) {
  if (result >= 0) return result;
  perror(call);
  exit(1);
}

#define MUST(call) checked(call, #call)

static inline void write_file(const char* path, const void* bytes, size_t size) {
  const int file = MUST(open(path, O_WRONLY | O_CREAT, 0644));
  MUST(write(file, bytes, size));
  MUST(close(file));
}

static inline void run(char* const* command) {
  if (MUST(fork()) == 0) MUST(execv(command[0], command));
  int status = 0;
  MUST(wait(&status));
  if (status == 0) return;
  fprintf(stderr, "%s ended with status %#x\n", command[0], status);
  exit(1);
}

// A socket filter that cuts packets to `limit` bytes. The kernel compiles it, and names it bpf_prog_TAG_NAME.
static inline int load_bpf_program(const char* name, int limit) {
  const struct bpf_insn program[] = {
      {.code = BPF_LDX | BPF_MEM | BPF_W, .dst_reg = BPF_REG_0, .src_reg = BPF_REG_1},  // the packet's length
      {.code = BPF_JMP | BPF_JLE | BPF_K, .dst_reg = BPF_REG_0, .off = 1, .imm = limit},
      {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = limit},
      {.code = BPF_JMP | BPF_EXIT},
  };
  union bpf_attr request;
  memset(&request, 0, sizeof request);
  request.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
  request.insn_cnt = sizeof program / sizeof *program;
  request.insns = (size_t)program;
  request.license = (size_t) "MIT";
  snprintf(request.prog_name, sizeof request.prog_name, "%s", name);
  return MUST(syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request));
}
