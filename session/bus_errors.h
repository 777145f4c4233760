// Surviving a mapped file that shrinks. The library handles no signals of its own accord; the command asks for this.
#pragma once

namespace ptdecode {

/// From now on, reading a page that the file of a FileMapping has lost gives zeros and marks the mapping, instead of
/// ending the process. Any other SIGBUS still does. Call it before there are threads.
void catch_bus_errors();

bool bus_errors_are_caught();

}  // namespace ptdecode
