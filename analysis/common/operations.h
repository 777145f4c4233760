// What all consumers of sampled operations share: names, perf's view of them, sums, and a plain way to read them.
#pragma once

#include <functional>
#include <string>

#include "auxtrace/samples/operation_samples.h"
#include "ptdecode/filter.h"
#include "ptdecode/operation_figures.h"
#include "ptdecode/trace.h"

namespace ptdecode {

class Session;

inline constexpr size_t kSourceCount = static_cast<size_t>(Operation::Source::Missed) + 1;
static_assert(kSourceCount <= OperationFigures().loads_by_source.size());

// These names are in stored formats.
std::string_view name_of(Operation::Kind kind);
std::string_view name_of(Operation::Source source);
std::vector<std::string> event_names(u64 events);  ///< "bit_N" for one without a name

/// A perf_mem_data_src, as perf 6.1 makes it; 0 unless it is a load or a store.
u64 perf_data_source(const Operation& operation);

/// Throws CannotAnswer unless the recording has sampled operations.
void require_operations(const Session& session);

/// Visits each operation that passes, and each error, on the calling thread. They come in order of time only if
/// `in_order`; otherwise their samples' times are rough. Throws as `require_operations` does, and if it is cancelled.
void for_each_operation(Session& session, const DecodeOptions& decode, const Filter& filter, bool in_order,
                        const std::function<void(const RawSample&, const Operation&)>& visit,
                        const std::function<void(const RawSample&)>& visit_error = {});

}  // namespace ptdecode
