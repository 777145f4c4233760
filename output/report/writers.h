// Tables as text, CSV and JSON.
#pragma once

#include "analysis/report/table.h"

namespace ptdecode::report {

/// Output is handed on in pieces of about this size.
inline constexpr size_t kPieceBytes = 64 << 10;

/// Writes the headings and the rows as perf does. `omitted` lists the fields that get no column.
void write_text(const Plan& plan, const Table& table, std::span<const Field> omitted, const TextSink& sink);

/// Writes a whole CSV or JSON document.
void write_records(const Plan& plan, std::span<const Table> tables, const TextSink& sink);

}  // namespace ptdecode::report
