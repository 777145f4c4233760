// The simulator's command line: NAME=VALUE settings, where a bare NAME means 1.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ptdecode::sim {

enum class Format : uint8_t { Pt, Bts, Etm4, Ete, Spe };

struct Settings {
  Settings(int argc, char** argv);

  bool coresight() const { return format == Format::Etm4 || format == Format::Ete; }
  bool traces_kernel() const { return !kernel.empty(); }
  bool overwrites() const { return snapshot != 0 || sample != 0; }
  int cpu_number(uint64_t index) const { return first_cpu + index * cpu_step; }

  Format format = Format::Pt;  // pt, bts, spe, etm4 (one shared, formatted ETR) or ete (a raw TRBE per cpu)
  std::string out, symfs;
  std::string programs;           // the files in this directory appear as /opt/demo/NAME
  std::vector<std::string> run;   // captures started side by side
  std::vector<std::string> exec;  // captures that stand in for an execve() of their program
  uint64_t seed = 1;
  uint64_t repeat = 1;       // each `run` is replayed as this many successive processes
  uint64_t counts_only = 0;  // the truth is truth.json alone
  uint64_t raw = 0;          // also write the bare PT stream and its mappings
  std::string perf_differs;  // copied to the truth

  // perf record
  uint64_t per_thread = 0, system_wide = 0;
  uint64_t unprivileged = 0;          // SWITCH instead of SWITCH_CPU_WIDE records
  uint64_t sched_switch = 0;          // the tracepoint instead of either
  uint64_t watermark = 16384;         // mean bytes between wake-ups
  uint64_t snapshot = 0, sample = 0;  // bytes in a snapshot or an AUX sample
  std::vector<std::string> filter;    // address filters: functions of the first program
  uint64_t attach = 0;                // names and mappings are synthesized up front, as for -p PID
  uint64_t start_after = 0;           // instructions that run before the recording starts
  uint64_t pipe = 0, directory = 0;
  uint64_t zstd = 0;    // 1: COMPRESSED records; 2: COMPRESSED2
  uint64_t damage = 0;  // percentage of AUXTRACE records cut short at a random byte

  // Intel PT: the event's terms, then the processor's habits
  uint64_t tsc = 1, mtc = 1, mtc_period = 3, cyc = 0, cyc_thresh = 0, psb_period = 0, noretcomp = 0, pwr_evt = 0;
  uint64_t ptw = 0;                     // 1: without FUP; 2: with
  uint64_t long_tnt = 0, wide_ips = 0;  // percentages of packets
  uint64_t deferred_tips = 0;
  uint64_t short_psb_ip = 0;  // the FUP in PSB+ is compressed against zero

  uint64_t bts_quirks = 0;  // kernel-to-user records, and no empty record at the end of a buffer

  // CoreSight
  uint64_t retstack = 0, cycacc = 0, branch_broadcast = 0;
  uint64_t hw_id = 0;     // header version 2 and HW_ID records; 2: with ids unlike the header's
  uint64_t etr_size = 0;  // the ETR wraps at this size

  // Arm SPE, which takes `tsc` for its timestamps
  uint64_t spe_period = 32;     // mean instructions between samples
  uint64_t spe_version = 1;     // of the header; 2 also has a newer cpu's packets
  uint64_t spe_contexts = 1;    // context packets
  uint64_t spe_branches = 0;    // only branches are kept
  uint64_t spe_collisions = 0;  // percentage of AUX records with that flag

  // Any format
  uint64_t sync_period = 0;         // bytes between sync points, if not what psb_period says
  uint64_t overflow = 0, lost = 0;  // mean instructions between losses

  // The machine
  uint64_t cpus = 4, first_cpu = 0, cpu_step = 1;
  uint64_t slowdown = 1;                // multiplies the time that instructions take
  uint64_t interrupt = 10000;           // mean instructions between interrupts
  uint64_t preempt = 25, migrate = 50;  // percentages of interrupts, and of context switches
  uint64_t same_layout = 0;             // every process gets the same load addresses
  uint64_t own_vdso = 0;                // the program loads vdso.so, which is recorded as [vdso]

  // The traced kernel (PT only)
  std::string kernel;  // vmlinux; implies system_wide
  std::string module;  // a .ko that system calls reach
  uint64_t kaslr = 0;
  uint64_t kcore = 0;       // as --kcore; the running kernel differs from vmlinux
  uint64_t text_pokes = 0;  // a jump label flips, and a trampoline appears as a ksymbol

  // A KVM guest instead of captured programs (PT only): see guest/virtual_machine.h
  std::string guest;           // kernel, code or system
  uint64_t guest_tsc_lag = 0;  // the ticks by which the guest's TSC is behind the host's
  uint64_t rounds = 12;        // how often each virtual cpu gets a cpu
};

}  // namespace ptdecode::sim
