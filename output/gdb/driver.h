// The two ways in which gdb moves through a recording.
//
// On x86 it replays a branch trace by itself (`record btrace`), and knows that such a trace has no data. That needs
// rules about instructions which it has for no other processor. There the stub steps with a cursor, and gives the
// stack to an unwinder in Python.
#pragma once

#include "analysis/cursor/process_image.h"
#include "analysis/cursor/stops.h"
#include "output/gdb/connection.h"

namespace ptdecode::gdb {

/// What gdb debugs.
struct Inferior {
  Session& session;
  Cursor cursor;
  std::vector<ThreadStop> stops;  ///< each at an instruction in user space; gdb starts in the first
  ProcessImage image;
};

/// A thread is an index into the inferior's stops.
class Driver {
 public:
  virtual ~Driver() = default;

  /// Its part of the reply to `qSupported`.
  virtual std::string_view features() const = 0;

  /// What gdb is to do once it is connected.
  virtual std::vector<std::string> commands() const = 0;

  virtual u64 pc(size_t thread) = 0;

  /// Returns why it stopped, as the start of a stop reply.
  virtual std::string resume(size_t thread, bool backward, bool single_step, Connection& connection) = 0;

  /// Empty if the packet is not one of its own.
  virtual std::string answer(std::string_view packet, size_t thread) = 0;
};

/// Both keep a reference to the inferior. The first thread gets so many instructions, and the others a tenth.
std::unique_ptr<Driver> make_btrace_driver(Inferior& inferior, u64 instructions);
std::unique_ptr<Driver> make_stepping_driver(Inferior& inferior);

}  // namespace ptdecode::gdb
