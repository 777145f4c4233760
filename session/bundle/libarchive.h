#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <memory>

namespace ptdecode {

/// Throws std::runtime_error if libarchive is not installed.
void* libarchive_function(const char* name);

using Archive = std::unique_ptr<archive, int (*)(archive*)>;

}  // namespace ptdecode

/// A function of libarchive, which is loaded on first use: linking it would load libxml2 and ICU at every start.
#define LIBARCHIVE(name) reinterpret_cast<decltype(&archive_##name)>(::ptdecode::libarchive_function("archive_" #name))
