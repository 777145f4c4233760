// The packets of gdb's remote protocol: `$DATA#CHECKSUM`, acknowledged by `+`.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "decoder/bytes.h"

namespace ptdecode::gdb {

class Connection {
 public:
  Connection(int input, int output) : input_(input), output_(output) {}

  /// The next packet's data; nothing once gdb has gone.
  std::optional<std::string> receive();

  /// Escapes what must be. It does nothing once gdb has gone.
  void send(std::string_view data);

  void stop_acknowledging() { acknowledges_ = false; }

  /// Whether gdb has asked to stop running, or has gone. It does not wait.
  bool is_interrupted();

 private:
  bool read_more();
  void write_all(std::string_view bytes) const;

  int input_;
  int output_;
  std::string unread_;
  bool acknowledges_ = true;
};

/// Two digits for each byte.
std::string hex_of(std::string_view bytes);

/// Removes a hexadecimal number and the separator after it from the text. 0 if it starts with none.
u64 take_hex(std::string_view& text);

/// The reply to a `qXfer` read of the document. `request` ends in OFFSET,LENGTH.
std::string part_of(std::string_view document, std::string_view request);

}  // namespace ptdecode::gdb
