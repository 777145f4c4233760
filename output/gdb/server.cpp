#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "output/gdb/driver.h"
#include "output/text/escape.h"
#include "ptdecode/gdb.h"

namespace ptdecode {
namespace gdb {
namespace {

constexpr size_t kMostThreads = 32;
constexpr u64 kLongestRead = 4096;

#ifdef __aarch64__
constexpr bool kHostIsArm = true;
#else
constexpr bool kHostIsArm = false;
#endif

/// Moves each stop back to user space, and drops those of other processes than the first's.
std::vector<ThreadStop> stops_of_process(Session& session, Cursor& cursor, const std::vector<ThreadStop>& all) {
  std::vector<ThreadStop> stops;
  std::set<int> other_processes;
  size_t other_threads = 0;
  for (ThreadStop stop : all) {
    if (stop.thread.user_end == 0 || stop.thread.tid == 0) continue;
    if (!stops.empty() && (stop.thread.pid != stops[0].thread.pid || stop.thread.tid < 0)) {
      other_processes.insert(stop.thread.pid);
    } else if (stops.size() == kMostThreads) {
      ++other_threads;
    } else {
      bool found = cursor.seek(stop.thread.id, std::min(stop.position, stop.thread.user_end - 1));
      while (found && cursor.place().address >= session.timeline().kernel_start()) found = cursor.back();
      stop.position = cursor.place().position;
      if (found) stops.push_back(stop);
    }
  }
  if (stops.empty()) throw CannotAnswer("no such thread ran in user space, and gdb gets nothing of the kernel");
  if (!other_processes.empty()) {
    session.warn(fmt::format("gdb gets only process {}, and not {} more", stops[0].thread.pid, other_processes.size()));
  }
  if (other_threads != 0)
    session.warn(fmt::format("gdb gets only {} threads, and not {} more", kMostThreads, other_threads));
  return stops;
}

Inferior choose_inferior(const Trace& trace, const GdbOptions& options) {
  Session& session = session_of(trace);
  Cursor cursor(trace, {options.decode});
  std::vector<ThreadStop> stops =
      stops_of_process(session, cursor, find_stops(session, cursor, options.decode, options.filter, options.time));
  cursor.seek(stops[0].thread.id, stops[0].position);
  ProcessImage image(session, cursor.place().space);
  if (image.program() == nullptr || !image.program()->binary->isa()) {
    throw CannotAnswer(
        fmt::format("gdb needs the file of the program that ran as {}, which was not found", stops[0].thread.comm));
  }
  for (const ProcessImage::File& file : std::span(image.files()).subspan(1)) {
    const std::string path = file.binary->path();
    if (printable_utf8(path) != path) session.warn("gdb cannot be told of " + path + ", since that is not plain UTF-8");
  }
  return {session, std::move(cursor), std::move(stops), std::move(image)};
}

std::string absolute_path(const std::string& path) { return std::filesystem::absolute(path); }

/// gdb finds a debug file beside its binary, or by build id in these folders.
std::set<std::string> debug_folders(const ProcessImage& image) {
  std::set<std::string> folders{"/usr/lib/debug"};
  for (const ProcessImage::File& file : image.files()) {
    const std::string path = file.binary->debug_path();
    const size_t end = path.rfind("/.build-id/");
    if (end == std::string::npos) continue;
    const std::string folder = absolute_path(path.substr(0, end + 1));
    if (is_printable(folder) && folder.find(':') == std::string::npos)
      folders.insert(folder);  // it stays one word of one command
  }
  return folders;
}

}  // namespace
}  // namespace gdb

struct GdbServer::Impl {
  Impl(Trace opened, const GdbOptions& options)
      : trace(std::move(opened)),
        inferior(gdb::choose_inferior(trace, options)),
        isa(*inferior.image.program()->binary->isa()),
        driver(isa < Isa::A64 ? gdb::make_btrace_driver(inferior, options.instructions)
                              : gdb::make_stepping_driver(inferior)) {}

  /// To gdb, a thread's id is its tid, which must be above 0.
  u64 id_of(size_t thread) const { return std::max(inferior.stops[thread].thread.tid, 1); }

  /// It stays for "any" and "all".
  void select(std::string_view text, size_t& thread) const {
    const u64 id = gdb::take_hex(text);
    for (size_t index = 0; index < inferior.stops.size(); ++index) {
      if (id_of(index) == id) thread = index;
    }
  }

  std::string threads_xml() const {
    std::string xml = "<threads>";
    for (size_t thread = 0; thread < inferior.stops.size(); ++thread) {
      xml += fmt::format(R"(<thread id="{:x}" name="{}"/>)", id_of(thread),
                         html_text(printable_utf8(inferior.stops[thread].thread.comm)));
    }
    return xml + "</threads>";
  }

  std::string libraries_xml() const {
    std::string xml = "<library-list>";
    for (const ProcessImage::File& file : std::span(inferior.image.files()).subspan(1)) {
      xml += fmt::format(R"(<library name="{}"><segment address="{:#x}"/></library>)",
                         html_text(gdb::absolute_path(file.binary->path())), file.start);
    }
    return xml + "</library-list>";
  }

  /// Up to the program counter, which is the only one known. gdb takes the rest for unknown too.
  std::string registers() {
    const size_t size = isa == Isa::X64 || isa == Isa::A64 ? 8 : 4;
    const size_t before_pc = isa == Isa::X64 ? 16 : isa == Isa::A64 ? 32 : isa < Isa::A64 ? 8 : 15;
    const u64 pc = driver->pc(shown);
    return std::string(2 * size * before_pc, 'x') + gdb::hex_of({reinterpret_cast<const char*>(&pc), size});
  }

  /// Only code is known.
  std::string memory(std::string_view request) const {
    const Bytes code = inferior.image.code(gdb::take_hex(request));
    const size_t size = std::min<u64>({gdb::take_hex(request), code.size(), gdb::kLongestRead});
    return size == 0 ? "E01" : gdb::hex_of({reinterpret_cast<const char*>(code.data()), size});
  }

  std::string stopped(const std::string& reason) const { return fmt::format("{}thread:{:x};", reason, id_of(shown)); }

  std::string resume(bool backward, bool single_step, gdb::Connection& connection) {
    return stopped(driver->resume(shown = running, backward, single_step, connection));
  }

  std::string answer(std::string_view packet, gdb::Connection& connection) {
    if (packet.starts_with("qSupported")) {
      return fmt::format("PacketSize=20000;QStartNoAckMode+;qXfer:threads:read+;qXfer:libraries:read+;{}",
                         driver->features());
    }
    if (packet == "?") return stopped("T05");
    if (packet == "qC") return fmt::format("QC{:x}", id_of(shown));
    if (packet == "qAttached") return "1";
    if (packet == "qOffsets") return fmt::format("TextSeg={:x}", inferior.image.program()->start);
    if (packet.starts_with("qXfer:threads:read:")) return gdb::part_of(threads_xml(), packet);
    if (packet.starts_with("qXfer:libraries:read:")) return gdb::part_of(libraries_xml(), packet);
    if (packet == "g") return registers();
    if (packet.starts_with('m')) return memory(packet.substr(1));
    if (packet.find_first_of("GMPX") == 0) return "E01";  // nothing can be changed
    if (packet.starts_with("Hg") || packet.starts_with("Hc")) {
      select(packet.substr(2), packet[1] == 'g' ? shown : running);
      return "OK";
    }
    if (packet.starts_with('T') || packet.starts_with('D') || packet == "QStartNoAckMode") return "OK";
    if (packet == "vCont?") return "vCont;c;C;s;S";
    if (packet == "bc" || packet == "bs") return resume(true, packet == "bs", connection);
    if (packet.starts_with("vCont;")) {  // only its first action is taken
      running = shown;
      select(packet.substr(packet.find(':') + 1), running);
      return resume(false, packet.find_first_of("sS") == 6, connection);
    }
    return driver->answer(packet, shown);
  }

  Trace trace;
  gdb::Inferior inferior;
  Isa isa;
  std::unique_ptr<gdb::Driver> driver;
  size_t shown = 0;    ///< the thread that gdb asks about
  size_t running = 0;  ///< the one that it resumes
};

GdbServer::GdbServer(const Trace& trace, const GdbOptions& options) : impl_(std::make_unique<Impl>(trace, options)) {}
GdbServer::GdbServer(GdbServer&& other) noexcept = default;
GdbServer& GdbServer::operator=(GdbServer&& other) noexcept = default;
GdbServer::~GdbServer() = default;

bool GdbServer::is_foreign() const { return (impl_->isa >= Isa::A64) != gdb::kHostIsArm; }

std::vector<std::string> GdbServer::gdb_arguments(const std::string& remote) const {
  const ProcessImage& image = impl_->inferior.image;
  std::vector<std::string> arguments{"-q", "--se=" + gdb::absolute_path(image.program()->binary->path())};
  // Without an operating system, gdb takes the list of libraries as it is given, and looks for no loader's data.
  for (const char* setting : {"set osabi none", "set sysroot", "set trust-readonly-sections on"}) {
    arguments.insert(arguments.end(), {"-iex", setting});
  }
  arguments.insert(arguments.end(),
                   {"-iex", fmt::format("set debug-file-directory {}", fmt::join(gdb::debug_folders(image), ":"))});
  // What gdb prints on connecting is of the last instruction, and not yet of the place.
  arguments.insert(arguments.end(), {"-ex", "pipe -d @@ target remote " + remote + " @@ cat >/dev/null"});
  arguments.insert(arguments.end(), {"-ex", "set scheduler-locking on"});
  for (const std::string& command : impl_->driver->commands()) arguments.insert(arguments.end(), {"-ex", command});
  arguments.insert(arguments.end(), {"-ex", "frame"});
  return arguments;
}

void GdbServer::serve(int from_gdb, int to_gdb) {
  gdb::Connection connection(from_gdb, to_gdb);
  while (const std::optional<std::string> packet = connection.receive()) {
    if (*packet == "k") return;
    connection.send(impl_->answer(*packet, connection));
    if (*packet == "QStartNoAckMode") connection.stop_acknowledging();
  }
}

}  // namespace ptdecode
