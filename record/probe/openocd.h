// A connection to the Tcl port of a running OpenOCD.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "session/perfdata/storage.h"

namespace ptdecode::probe {

/// OpenOCD has gone, or no longer answers.
class ConnectionLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct ServerAddress {
  /// Takes "HOST:PORT", "[IPV6]:PORT", either part alone, or nothing. Throws BadOption.
  static ServerAddress parse(std::string_view text);

  std::string text() const;

  std::string host = "localhost";
  std::string port = "6666";
};

class OpenOcd {
 public:
  /// Throws BadInput if nothing listens there, or something else does.
  explicit OpenOcd(const ServerAddress& address);

  /// The script's result. OpenOCD does nothing else meanwhile, and finishes it even if this process dies. Its variables
  /// are its own. Throws ConnectionLost, or BadInput with OpenOCD's message if the script fails.
  std::string run(std::string_view script);

 private:
  void send_all(std::string_view request);
  std::string receive_reply();

  Descriptor socket_;
  std::string_view return_command_ = "return";
};

}  // namespace ptdecode::probe
