/* The C interface: the readers of ptdecode/trace.h, samples.h, flow.h and call_readers.h, whose comments hold here too.
 *
 * Stability: functions and structures never change. Those that start with `size` may grow at their end: zero one, set
 * `size` to its sizeof, and then the members that you need. Zero is the default for each, and NULL for the whole.
 *
 * Failures: a function returns NULL or -1, and fills in `error` unless that is NULL. Nothing prints or exits.
 *
 * Threads: any number may use a trace at once. A reader is for one at a time, but any may cancel it. */
#ifndef PTDECODE_C_API_H
#define PTDECODE_C_API_H

#include <stddef.h>
#include <stdint.h>

#include "ptdecode/api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ptdecode_trace ptdecode_trace;
typedef struct ptdecode_samples ptdecode_samples;
typedef struct ptdecode_flow ptdecode_flow;
typedef struct ptdecode_call_events ptdecode_call_events;

typedef struct ptdecode_error {
  char message[1024]; /* a line for the user, cut to fit; the last byte is for ptdecode_error_kind */
} ptdecode_error;

/* The exceptions of ptdecode/errors.h. More may be added. */
enum {
  PTDECODE_ERROR_OTHER,
  PTDECODE_ERROR_BAD_INPUT,
  PTDECODE_ERROR_BAD_OPTION, /* also an argument that is NULL or out of range */
  PTDECODE_ERROR_CANNOT_ANSWER,
  PTDECODE_ERROR_LIMIT_EXCEEDED,
  PTDECODE_ERROR_UNSUPPORTED,
  PTDECODE_ERROR_NO_MEMORY
};

/* One of PTDECODE_ERROR_*, for an error that a function has filled in. */
PTDECODE_API int ptdecode_error_kind(const ptdecode_error* error);

/* "MAJOR.MINOR.PATCH", valid for ever. */
PTDECODE_API const char* ptdecode_version(void);

/* Opening */

/* Copies up to `size` bytes of code and returns how many: 0 if it has none there. See CodeReader. */
typedef size_t (*ptdecode_code_reader)(void* context, const char* binary, const char* build_id, uint64_t offset,
                                       void* into, size_t size);

/* The strings are copied. `context` must outlive the trace and its readers. */
typedef struct ptdecode_open_options {
  size_t size;
  const char* symfs;
  const char* const* binaries;
  size_t binaries_count;
  const char* build_id_cache;
  const char* vmlinux;
  const char* kallsyms;
  ptdecode_code_reader read_code;
  void* context;
  const char* guest_kallsyms; /* these four are GuestOptions */
  const char* guest_vmlinux;
  const char* guest_mount;
  uint64_t guest_code;
} ptdecode_open_options;

typedef struct ptdecode_mapping {
  const char* path;
  uint64_t address;
  uint64_t size;
  uint64_t offset;
} ptdecode_mapping;

enum { PTDECODE_RAW_PT, PTDECODE_RAW_ETMV3_OR_PTM, PTDECODE_RAW_ETMV4, PTDECODE_RAW_ETE };

/* See ptdecode/raw.h. */
typedef struct ptdecode_raw {
  size_t size;
  const ptdecode_mapping* mappings;
  size_t mappings_count;
  uint32_t protocol; /* PTDECODE_RAW_* */

  /* Intel PT */
  uint32_t family, model, mtc_period, tsc_numerator, tsc_denominator;
  uint64_t tsc_hz;
  uint32_t cycle_accurate;

  /* CoreSight */
  uint32_t config, idr0, idr1, idr2, idr8, devarch, trace_id;
} ptdecode_raw;

PTDECODE_API ptdecode_trace* ptdecode_open(const char* path, const ptdecode_open_options* options,
                                           ptdecode_error* error);

/* The contents of a perf.data, which must outlive the trace and its readers. */
PTDECODE_API ptdecode_trace* ptdecode_open_memory(const void* bytes, size_t size, const ptdecode_open_options* options,
                                                  ptdecode_error* error);

/* Bare trace, which is copied. */
PTDECODE_API ptdecode_trace* ptdecode_open_raw(const void* bytes, size_t size, const ptdecode_raw* raw,
                                               const ptdecode_open_options* options, ptdecode_error* error);

/* Its readers go on working. NULL is allowed, as for the functions that free. */
PTDECODE_API void ptdecode_close(ptdecode_trace* trace);

/* Passes each line that tells what was skipped or missing so far. A line is valid during the call. */
PTDECODE_API int ptdecode_warnings(const ptdecode_trace* trace, void (*each)(void* context, const char* line),
                                   void* context, ptdecode_error* error);

/* See ptdecode/trouble.h. More may be added. */
enum {
  PTDECODE_TROUBLE_DAMAGE,
  PTDECODE_TROUBLE_UNDECODED,
  PTDECODE_TROUBLE_LOST,
  PTDECODE_TROUBLE_GAP,
  PTDECODE_TROUBLE_BINARY,
  PTDECODE_TROUBLE_GUESS,
  PTDECODE_TROUBLE_NOTE
};

/* The strings are never NULL, and are empty if unknown. */
typedef struct ptdecode_trouble {
  uint32_t kind;    /* PTDECODE_TROUBLE_* */
  uint32_t is_loss; /* 1 if some of what ran is missing from the answers */
  const char* cause;
  const char* remedy;
  const char* binary;
  const char* place;
} ptdecode_trouble;

/* The same as values, each valid during the call. */
PTDECODE_API int ptdecode_troubles(const ptdecode_trace* trace,
                                   void (*each)(void* context, const ptdecode_trouble* trouble), void* context,
                                   ptdecode_error* error);

/* Symbols and lines */

/* The strings are never NULL, are empty if unknown, and are valid until the trace is closed. */
typedef struct ptdecode_location {
  const char* binary;
  uint64_t link_address;
  const char* symbol;
  uint64_t symbol_offset;
} ptdecode_location;

PTDECODE_API int ptdecode_locate(const ptdecode_trace* trace, uint64_t space, uint64_t address,
                                 ptdecode_location* location, ptdecode_error* error);

/* Passes the source lines of an address, the innermost inlined function first. Strings are valid during the call. */
PTDECODE_API int ptdecode_lines(const ptdecode_trace* trace, uint64_t space, uint64_t address,
                                void (*each)(void* context, const char* file, uint32_t line, const char* function),
                                void* context, ptdecode_error* error);

/* Samples */

typedef struct ptdecode_decode_options {
  size_t size;
  uint64_t first_time;
  uint64_t last_time; /* 0 for the end */
  uint32_t jobs;
  uint32_t ipc; /* samples only */
} ptdecode_decode_options;

/* More kinds may be added. */
enum {
  PTDECODE_SAMPLE_BRANCH,
  PTDECODE_SAMPLE_INSTRUCTION,
  PTDECODE_SAMPLE_CYCLE,
  PTDECODE_SAMPLE_TRANSACTION,
  PTDECODE_SAMPLE_PTWRITE,
  PTDECODE_SAMPLE_OTHER,
  PTDECODE_SAMPLE_RECORDED,
  PTDECODE_SAMPLE_ERROR
};

enum {
  PTDECODE_FLAG_BRANCH = 1 << 0,
  PTDECODE_FLAG_CALL = 1 << 1,
  PTDECODE_FLAG_RETURN = 1 << 2,
  PTDECODE_FLAG_CONDITIONAL = 1 << 3,
  PTDECODE_FLAG_SYSCALL_RET = 1 << 4,
  PTDECODE_FLAG_ASYNC = 1 << 5,
  PTDECODE_FLAG_INTERRUPT = 1 << 6,
  PTDECODE_FLAG_TX_ABORT = 1 << 7,
  PTDECODE_FLAG_TRACE_BEGIN = 1 << 8,
  PTDECODE_FLAG_TRACE_END = 1 << 9,
  PTDECODE_FLAG_IN_TX = 1 << 10,
  PTDECODE_FLAG_VM_ENTRY = 1 << 11,
  PTDECODE_FLAG_VM_EXIT = 1 << 12,
  PTDECODE_FLAG_INTERRUPTS_OFF = 1 << 13,
  PTDECODE_FLAG_INTERRUPTS_TOGGLE = 1 << 14
};

typedef struct ptdecode_stacked_branch {
  uint64_t from, to, flags;
} ptdecode_stacked_branch;

typedef struct ptdecode_sample {
  uint8_t kind;
  uint8_t length;
  uint16_t flags;
  int32_t cpu, pid, tid;
  uint64_t time, ip, target, period, payload, ipc_instructions, ipc_cycles, space;
  const char* comm;
  const char* event;
  const uint64_t* call_chain;
  const ptdecode_stacked_branch* branch_stack;
  uint32_t call_chain_count, branch_stack_count;
} ptdecode_sample;

/* `itrace` is the value of --itrace, or NULL for what `script` takes. */
PTDECODE_API ptdecode_samples* ptdecode_samples_new(const ptdecode_trace* trace, const char* itrace,
                                                    const ptdecode_decode_options* options, ptdecode_error* error);

/* Returns how many samples `*batch` has, or 0 at the end. They are valid until the reader is next used. */
PTDECODE_API ptrdiff_t ptdecode_samples_next(ptdecode_samples* samples, const ptdecode_sample** batch,
                                             ptdecode_error* error);
PTDECODE_API int ptdecode_samples_seek(ptdecode_samples* samples, uint64_t time, ptdecode_error* error);

/* See ptdecode/operation.h, which also has the bits of `events` and `parts`. More sources may be added. */
enum { PTDECODE_OPERATION_OTHER, PTDECODE_OPERATION_LOAD, PTDECODE_OPERATION_STORE, PTDECODE_OPERATION_BRANCH };

enum {
  PTDECODE_SOURCE_UNKNOWN,
  PTDECODE_SOURCE_L1,
  PTDECODE_SOURCE_L2,
  PTDECODE_SOURCE_L3,
  PTDECODE_SOURCE_PEER_CORE,
  PTDECODE_SOURCE_LOCAL_CLUSTER,
  PTDECODE_SOURCE_PEER_CLUSTER,
  PTDECODE_SOURCE_DRAM,
  PTDECODE_SOURCE_REMOTE,
  PTDECODE_SOURCE_DEVICE,
  PTDECODE_SOURCE_MISSED
};

typedef struct ptdecode_operation {
  uint64_t pc, target, previous_target, data_address, physical_address, events, timestamp;
  uint32_t context, source_code;
  uint16_t total_latency, issue_latency, translation_latency, parts;
  uint8_t kind; /* PTDECODE_OPERATION_* */
  uint8_t subclass;
  uint8_t source; /* PTDECODE_SOURCE_* */
  uint8_t exception_level, tag, non_secure;
} ptdecode_operation;

/* Copies the Arm SPE record of sample number `sample` of the latest batch. Returns 1, or 0 if the sample has none. */
PTDECODE_API int ptdecode_samples_operation(const ptdecode_samples* samples, size_t sample,
                                            ptdecode_operation* operation, ptdecode_error* error);

/* In a guest (virtual machine), the pid of its hypervisor and its cpu; otherwise 0 and -1. See Sample. */
typedef struct ptdecode_guest {
  int32_t machine_pid, vcpu;
} ptdecode_guest;

/* For sample number `sample` of the latest batch. */
PTDECODE_API int ptdecode_samples_guest(const ptdecode_samples* samples, size_t sample, ptdecode_guest* guest,
                                        ptdecode_error* error);

/* The reader soon comes to its end, and stays there. */
PTDECODE_API void ptdecode_samples_cancel(ptdecode_samples* samples);
PTDECODE_API void ptdecode_samples_free(ptdecode_samples* samples);

/* The flow */

typedef struct ptdecode_run {
  int32_t cpu, pid, tid;
  uint32_t after_gap;
  uint64_t time, space;
  uint32_t block_count, instructions;
  uint64_t target;
} ptdecode_run;

typedef struct ptdecode_block {
  uint64_t address, starts;
  uint8_t size, instructions;
  uint16_t flags;
  uint32_t taken;
} ptdecode_block;

/* These work as those of samples do. */
PTDECODE_API ptdecode_flow* ptdecode_flow_new(const ptdecode_trace* trace, const ptdecode_decode_options* options,
                                              ptdecode_error* error);
PTDECODE_API ptrdiff_t ptdecode_flow_next(ptdecode_flow* flow, const ptdecode_run** batch, ptdecode_error* error);
PTDECODE_API int ptdecode_flow_seek(ptdecode_flow* flow, uint64_t time, ptdecode_error* error);
PTDECODE_API int ptdecode_flow_guest(const ptdecode_flow* flow, size_t run, ptdecode_guest* guest,
                                     ptdecode_error* error);
PTDECODE_API void ptdecode_flow_cancel(ptdecode_flow* flow);
PTDECODE_API void ptdecode_flow_free(ptdecode_flow* flow);

/* The `block_count` blocks of run number `run` of the latest batch, valid until the reader is next used. The batch
 * itself stays valid. */
PTDECODE_API const ptdecode_block* ptdecode_flow_blocks(ptdecode_flow* flow, size_t run, ptdecode_error* error);

/* Many buffers of raw trace: see ptdecode/raw_decoder.h. A decoder is for one thread at a time. */

typedef struct ptdecode_raw_decoder ptdecode_raw_decoder;

/* More causes may be added. */
enum {
  PTDECODE_GAP_NO_CODE,
  PTDECODE_GAP_MISMATCH,
  PTDECODE_GAP_BAD_PACKET,
  PTDECODE_GAP_OVERFLOW,
  PTDECODE_GAP_NO_SYNC
};

typedef struct ptdecode_raw_gap {
  uint64_t cause; /* PTDECODE_GAP_* */
  uint64_t address, offset;
} ptdecode_raw_gap;

typedef struct ptdecode_raw_outcome {
  uint64_t instructions;
  const ptdecode_raw_gap* gaps; /* valid until the decoder is next used */
  size_t gap_count;             /* 0 if the answer is whole */
} ptdecode_raw_outcome;

typedef struct ptdecode_raw_edge {
  uint64_t from, to, count;
} ptdecode_raw_edge;

/* The `context` of the options must outlive the decoder. */
PTDECODE_API ptdecode_raw_decoder* ptdecode_raw_decoder_new(const ptdecode_raw* raw,
                                                            const ptdecode_open_options* options,
                                                            ptdecode_error* error);
PTDECODE_API void ptdecode_raw_decoder_free(ptdecode_raw_decoder* decoder);

/* Each of these three decodes a buffer, and fills in `outcome` unless that is NULL. This one passes each run with its
 * `block_count` blocks, which are valid during the call. */
PTDECODE_API int ptdecode_raw_flow(ptdecode_raw_decoder* decoder, const void* bytes, size_t size,
                                   void (*each)(void* context, const ptdecode_run* run, const ptdecode_block* blocks),
                                   void* context, ptdecode_raw_outcome* outcome, ptdecode_error* error);

/* Returns how many edges `*edges` has. They are valid until the decoder is next used. */
PTDECODE_API ptrdiff_t ptdecode_raw_edges(ptdecode_raw_decoder* decoder, const void* bytes, size_t size,
                                          const ptdecode_raw_edge** edges, ptdecode_raw_outcome* outcome,
                                          ptdecode_error* error);

/* Adds to the bitmap, which it does not clear. */
PTDECODE_API int ptdecode_raw_bitmap(ptdecode_raw_decoder* decoder, const void* bytes, size_t size, uint8_t* bitmap,
                                     size_t bitmap_size, ptdecode_raw_outcome* outcome, ptdecode_error* error);

PTDECODE_API int ptdecode_raw_invalidate(ptdecode_raw_decoder* decoder, uint64_t address, uint64_t size,
                                         ptdecode_error* error);

/* Entering and leaving functions */

enum { PTDECODE_CALL_ENTER, PTDECODE_CALL_LEAVE };

/* More flags may be added. */
enum {
  PTDECODE_CALL_TAIL = 1 << 0,
  PTDECODE_CALL_INLINED = 1 << 1,
  PTDECODE_CALL_UNSEEN = 1 << 2,
  PTDECODE_CALL_ABSENCE = 1 << 3
};

typedef struct ptdecode_call_event {
  uint16_t kind, flags;
  int32_t cpu, pid, tid;
  uint32_t stack, depth;
  uint64_t time, instructions;
  const char* function; /* both are valid until the reader is freed */
  const char* binary;
} ptdecode_call_event;

/* These work as those of samples do. Unless `inlines` is 0, inlined functions are entered and left too. */
PTDECODE_API ptdecode_call_events* ptdecode_call_events_new(const ptdecode_trace* trace, int inlines,
                                                            const ptdecode_decode_options* options,
                                                            ptdecode_error* error);
PTDECODE_API ptrdiff_t ptdecode_call_events_next(ptdecode_call_events* events, const ptdecode_call_event** batch,
                                                 ptdecode_error* error);
PTDECODE_API void ptdecode_call_events_cancel(ptdecode_call_events* events);
PTDECODE_API void ptdecode_call_events_free(ptdecode_call_events* events);

#ifdef __cplusplus
}
#endif

#endif
