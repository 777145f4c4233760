#include "record/probe/openocd.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <memory>

#include "ptdecode/errors.h"

namespace ptdecode::probe {
namespace {

constexpr char kEndOfMessage = '\x1a';
constexpr int kPatienceSeconds = 15;
constexpr size_t kLongestReply = 1 << 20;

/// False if the patience runs out first.
bool becomes_ready(int socket, short event) {
  pollfd waiting{socket, event, 0};
  int ready = 0;
  while ((ready = poll(&waiting, 1, kPatienceSeconds * 1000)) < 0 && errno == EINTR) {
  }
  return ready > 0;
}

void switch_on(int socket, int tcp_option) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, tcp_option, &on, sizeof on);
}

/// 0, or the errno.
int connect_socket(int socket, const addrinfo& peer) {
  if (connect(socket, peer.ai_addr, peer.ai_addrlen) == 0) return 0;
  if (errno != EINPROGRESS) return errno;
  if (!becomes_ready(socket, POLLOUT)) return ETIMEDOUT;
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

Descriptor connect_to(const ServerAddress& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(address.host.c_str(), address.port.c_str(), &hints, &first)) {
    throw BadInput(fmt::format("cannot find the host {}: {}", address.host, gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> peers(first, freeaddrinfo);
  int error = 0;
  for (const addrinfo* peer = first; peer != nullptr; peer = peer->ai_next) {
    Descriptor candidate(socket(peer->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (candidate.get() < 0 && error != 0) continue;  // the lack of IPv6 says less than the earlier failure
    error = candidate.get() < 0 ? errno : connect_socket(candidate.get(), *peer);
    if (error == 0) return candidate;
  }
  throw BadInput(fmt::format("cannot reach OpenOCD at {}: {}; start it first, with its tcl_port open", address.text(),
                             std::strerror(error)));
}

}  // namespace

ServerAddress ServerAddress::parse(std::string_view text) {
  const auto refuse = [&] { throw BadOption(fmt::format("'{}' is not HOST:PORT, with a port of 1 to 65535", text)); };
  std::string_view host = text;
  std::string_view port;
  if (text.find_first_not_of("0123456789") == std::string_view::npos) {
    std::swap(host, port);
  } else if (const size_t colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    host = text.substr(0, colon);
    port = text.substr(colon + 1);
    if (port.empty()) refuse();
  }
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find_first_of(":[]") != std::string_view::npos) {
    refuse();
  }
  ServerAddress address;
  if (!host.empty()) address.host = host;
  if (!port.empty()) {
    std::uint16_t number = 0;
    if (std::from_chars(port.begin(), port.end(), number).ptr != port.end() || number == 0) refuse();
    address.port = port;
  }
  return address;
}

std::string ServerAddress::text() const {
  return (host.find(':') == std::string::npos ? host : '[' + host + ']') + ':' + port;
}

OpenOcd::OpenOcd(const ServerAddress& address) : socket_(connect_to(address)) {
  switch_on(socket_.get(), TCP_NODELAY);
  std::string version;
  try {
    version = run("version");
  } catch (const ConnectionLost& lost) {
    throw BadInput(
        fmt::format("{} does not answer as OpenOCD's tcl_port does ({}); its telnet and gdb ports do not work",
                    address.text(), lost.what()));
  }
  // OpenOCD copies each result to its log, unless the code is `exit`. After 0.12, that code may close the connection.
  if (version.ends_with(" 0.12.0")) return_command_ = "return -code exit";
}

std::string OpenOcd::run(std::string_view script) {
  // A reply does not tell a result from an error, so it is made to begin with a digit that does.
  send_all(fmt::format("apply {{{{}} {{set failed [catch {{{}}} result]; {} $failed$result}}}}{}", script,
                       return_command_, kEndOfMessage));
  const std::string reply = receive_reply();
  if (reply[0] != '0') throw BadInput("OpenOCD says: " + reply.substr(1));
  return reply.substr(1);
}

void OpenOcd::send_all(std::string_view request) {
  while (!request.empty()) {
    if (!becomes_ready(socket_.get(), POLLOUT)) throw ConnectionLost(std::strerror(ETIMEDOUT));
    const ssize_t sent = send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) throw ConnectionLost(std::strerror(errno));
    request.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

std::string OpenOcd::receive_reply() {
  std::string reply;
  while (!reply.ends_with(kEndOfMessage)) {
    // OpenOCD sends the end mark only when the text is acknowledged, which Linux would put off for 40 ms.
    switch_on(socket_.get(), TCP_QUICKACK);
    if (!becomes_ready(socket_.get(), POLLIN)) throw ConnectionLost(fmt::format("no reply in {} s", kPatienceSeconds));
    char piece[16384];
    const ssize_t size = recv(socket_.get(), piece, sizeof piece, 0);
    if (size < 0 && errno == EAGAIN) continue;
    if (size <= 0) throw ConnectionLost(size == 0 ? "closed by the other end" : std::strerror(errno));
    reply.append(piece, size);
    if (reply[0] < '0' || reply[0] > '9' || reply.size() > kLongestReply) throw ConnectionLost("an unexpected reply");
  }
  reply.pop_back();
  return reply;
}

}  // namespace ptdecode::probe
