#pragma once

#include "output/sqlite/database.h"
#include "ptdecode/call_readers.h"

namespace ptdecode::sqlite {

/// Makes and fills the tables of a recording with sampled operations. `errors` must be there already.
void add_operation_tables(Database& database, Session& session, const CallReaderOptions& options);

}  // namespace ptdecode::sqlite
