// The binary layout that plug-ins built for perf's --dlfilter expect.
#pragma once

#include <linux/perf_event.h>

#include "auxtrace/samples/sample.h"

namespace ptdecode::script::abi {

struct Sample {
  u32 size = sizeof(Sample);
  u16 instruction_latency;
  u16 pipeline_cycles;
  u64 ip;
  i32 pid;
  i32 tid;
  u64 time;
  u64 addr;
  u64 id;
  u64 stream_id;
  u64 period;
  u64 weight;
  u64 transaction;
  u64 instructions;
  u64 cycles;
  i32 cpu;
  u32 flags;
  u64 data_source;
  u64 physical_address;
  u64 data_page_size;
  u64 code_page_size;
  u64 cgroup;
  u8 cpu_mode;
  u8 addr_is_code;
  u16 misc;
  u32 raw_size;
  const void* raw;
  u64 branch_count;
  const BranchEntry* branches;
  u64 chain_size;
  const u64* chain;
  const char* event;
  i32 machine_pid;
  i32 vcpu;
};

struct Place {
  u32 size = sizeof(Place);
  u32 symbol_offset;
  const char* symbol;
  u64 offset;
  u64 symbol_start;
  u64 symbol_end;
  const char* dso;
  u8 binding;
  u8 is_64_bit;
  u8 is_kernel;
  u32 build_id_size;
  const u8* build_id;
  u8 filtered;
  const char* comm;
};

/// The start of the plug-in's variable `perf_dlfilter_fns`, which the host fills in.
struct Services {
  const Place* (*resolve_ip)(void* context);
  const Place* (*resolve_addr)(void* context);
  char** (*arguments)(void* context, int* count);
  i32 (*resolve_address)(void* context, u64 address, Place* place);
  const u8* (*instruction)(void* context, u32* length);
  const char* (*source_line)(void* context, u32* line);
  const perf_event_attr* (*attr)(void* context);
  i32 (*object_code)(void* context, u64 address, void* buffer, u32 size);
};

using Start = int (*)(void** data, void* context);
using Stop = int (*)(void* data, void* context);
using FilterEvent = int (*)(void* data, const Sample* sample, void* context);

}  // namespace ptdecode::script::abi
