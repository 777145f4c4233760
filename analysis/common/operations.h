// What all consumers of sampled operations share: names, perf's view of them, sums, and a plain way to read them.
#pragma once

#include <array>
#include <functional>
#include <string>

#include "auxtrace/samples/operation_samples.h"
#include "ptdecode/filter.h"
#include "ptdecode/trace.h"

namespace ptdecode {

class Session;

inline constexpr size_t kSourceCount = static_cast<size_t>(Operation::Source::Missed) + 1;

// These names are in stored formats.
std::string_view name_of(Operation::Kind kind);
std::string_view name_of(Operation::Source source);
std::vector<std::string> event_names(u64 events);  ///< "bit_N" for one without a name

/// A perf_mem_data_src, as perf 6.1 makes it; 0 unless it is a load or a store.
u64 perf_data_source(const Operation& operation);

/// The sum of some operations.
struct OperationFigures {
  void add(const Operation& operation) {
    const bool branch = operation.kind == Operation::Kind::Branch;
    ++operations;
    total_latency += operation.total_latency;
    issue_latency += operation.issue_latency;
    translation_latency += operation.translation_latency;
    translations += u64{operation.has(Operation::kTranslationLatency)};
    loads_by_source[static_cast<size_t>(operation.source)] += u64{operation.kind == Operation::Kind::Load};
    stores += u64{operation.kind == Operation::Kind::Store};
    branches += u64{branch};
    mispredictions += u64{branch && operation.had(Operation::kMispredicted)};
  }

  void operator+=(const OperationFigures& other);

  u64 loads() const;

  u64 operations = 0;
  u64 total_latency = 0;
  u64 issue_latency = 0;
  u64 translation_latency = 0;
  u64 translations = 0;  ///< operations that have a translation latency
  std::array<u64, kSourceCount> loads_by_source{};
  u64 stores = 0;
  u64 branches = 0;
  u64 mispredictions = 0;
};

/// Throws CannotAnswer unless the recording has sampled operations.
void require_operations(const Session& session);

/// Visits each operation that passes, and each error, on the calling thread. They come in order of time only if
/// `in_order`; otherwise their samples' times are rough. Throws as `require_operations` does, and if it is cancelled.
void for_each_operation(Session& session, const DecodeOptions& decode, const Filter& filter, bool in_order,
                        const std::function<void(const RawSample&, const Operation&)>& visit,
                        const std::function<void(const RawSample&)>& visit_error = {});

}  // namespace ptdecode
