#include "bindings/c/boundary.h"
#include "ptdecode/call_readers.h"

using namespace ptdecode;
using namespace ptdecode::c;

static_assert(PTDECODE_CALL_LEAVE == static_cast<int>(CallEvent::Kind::Leave));
static_assert(int{PTDECODE_CALL_ABSENCE} == int{CallEvent::kAbsence});

struct ptdecode_call_events {
  ptdecode_call_events(const Trace& trace, bool inlines, const ptdecode_decode_options& options)
      : reader(trace, {.decode = decode_options(options, cancel), .inlines = inlines}) {}

  std::atomic<bool> cancel = false;
  CallEvents reader;
  std::vector<ptdecode_call_event> batch;
};

ptdecode_call_events* ptdecode_call_events_new(const ptdecode_trace* trace, int inlines,
                                               const ptdecode_decode_options* options, ptdecode_error* error) {
  return guarded<ptdecode_call_events*>(error, nullptr, [&] {
    return new ptdecode_call_events(required(trace, "trace")->trace, inlines != 0, read_options(options));
  });
}

ptrdiff_t ptdecode_call_events_next(ptdecode_call_events* events, const ptdecode_call_event** batch,
                                    ptdecode_error* error) {
  return guarded<ptrdiff_t>(error, -1, [&] {
    required(batch, "batch");
    required(events, "the reader")->batch.clear();
    for (const CallEvent& e : events->reader.next_batch()) {
      events->batch.push_back({static_cast<uint16_t>(e.kind), e.flags, e.cpu, e.pid, e.tid, e.stack, e.depth, e.time,
                               e.instructions, e.function.data(), e.binary.data()});
    }
    *batch = events->batch.data();
    return std::ssize(events->batch);
  });
}

void ptdecode_call_events_cancel(ptdecode_call_events* events) {
  if (events != nullptr) events->cancel = true;
}

void ptdecode_call_events_free(ptdecode_call_events* events) { delete events; }
