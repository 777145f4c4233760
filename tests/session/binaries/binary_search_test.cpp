#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "tests/session/binaries/workshop.h"

namespace ptdecode::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr char kPath[] = "/opt/app/libdemo.so";
const std::vector<u8> kId{0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77, 0x88};

/// Makes `whole`, its halves `stripped` and `demo.debug`, and `other`, which is of another build.
class Search : public Workshop {
 protected:
  Search() {
    compile("demo.c", "static int hidden(void) { return 42; }\nint shown(void) { return hidden(); }\n",
            "gcc -g -fPIC -c");
    shell(
        "gcc -shared demo.o -o whole -Wl,--build-id=0x1122334455667788; "
        "gcc -shared demo.o -o other -Wl,--build-id=0x99aabbccddeeff00; "
        "objcopy --only-keep-debug whole demo.debug; objcopy -S --add-gnu-debuglink=demo.debug whole stripped");
    hidden_ = address_in("whole", "hidden");
    features_.arch = "x86_64";
    features_.build_ids = {{kPath, kId}};
  }

  void place(const std::string& file, const std::string& path) { write_file(at(path), read_file(at(file))); }

  u64 hidden_ = 0;
};

TEST_F(Search, FindsCodeInEveryPlace) {
  for (const std::string path :
       {"symfs/opt/app/libdemo.so", "extra/opt/app/libdemo.so", "extra/libdemo.so", "extra/.build-id/11/22334455667788",
        "symfs/.debug/.build-id/11/22334455667788/elf", "home/.debug/.build-id/11/22334455667788/elf",
        "symfs/usr/lib/debug/.build-id/11/22334455667788.debug"}) {
    place("whole", path);
    open({.symfs = at("symfs"), .directories = {at("nowhere"), at("extra")}});
    const Binary& binary = map(kPath);
    EXPECT_EQ(binary.path(), at(path));
    EXPECT_EQ(binary.name(), kPath);
    EXPECT_EQ(binary.short_name(), "libdemo.so");
    EXPECT_THAT(first(4, binary.bytes(hidden_)), ElementsAre(0x55, 0x48, 0x89, 0xe5));
    EXPECT_THAT(messages(), IsEmpty());
    std::filesystem::remove(at(path));
  }
}

TEST_F(Search, FindsDebugFilesInEveryPlace) {
  place("stripped", "symfs/opt/app/libdemo.so");
  for (const std::string path :
       {"symfs/opt/app/demo.debug", "symfs/opt/app/.debug/demo.debug", "symfs/usr/lib/debug/opt/app/demo.debug",
        "symfs/usr/lib/debug/opt/app/libdemo.so.debug", "symfs/usr/lib/debug/.build-id/11/22334455667788.debug",
        "symfs/.debug/.build-id/11/22334455667788/debug", "extra/demo.debug"}) {
    place("demo.debug", path);
    open({.symfs = at("symfs"), .directories = {at("extra")}});
    EXPECT_EQ(map(kPath).symbol(hidden_).name, "hidden") << path;
    EXPECT_EQ(map(kPath).debug_path(), at(path));
    place("other", path);
  }
  open({.symfs = at("symfs"), .directories = {at("extra")}});
  EXPECT_FALSE(map(kPath).symbol(hidden_));
  EXPECT_EQ(map(kPath).debug_path(), "");
}

TEST_F(Search, ADebugFileAloneGivesNamesButNoCode) {
  shell("mkdir -p symfs/usr/lib/debug");
  for (const std::string flags : {"-shared", "-shared -Wl,-z,noseparate-code", "-no-pie -nostdlib -e shown"}) {
    // Its name makes the segment before the code longer than a page.
    compile("long.c", "void f" + std::string(9000, 'x') + "(void) {}\n", "gcc demo.o -o big " + flags);
    shell("objcopy --only-keep-debug big symfs/usr/lib/debug/big.debug");
    const u64 offset = open_binary(at("big"))->offset_of(address_in("big", "hidden")).value_or(0);
    open({.symfs = at("symfs")});
    EXPECT_EQ(map("/big").symbol(offset).name, "hidden") << flags;
    EXPECT_EQ(map("/big").lines(offset).at(0).line, 1);
    EXPECT_THAT(map("/big").bytes(offset), IsEmpty());
  }
}

TEST_F(Search, ChecksDebugLinksByChecksumWithoutBuildIds) {
  shell(
      "gcc -shared demo.o -o plain -Wl,--build-id=none; objcopy --only-keep-debug plain plain.debug; "
      "objcopy -S --add-gnu-debuglink=plain.debug plain");
  EXPECT_THAT(open_binary(at("plain"))->debug_path(), testing::EndsWith("/plain.debug"));
  shell("echo >> plain.debug");
  EXPECT_EQ(open_binary(at("plain"))->debug_path(), "");
}

TEST_F(Search, RefusesAnotherBuild) {
  place("other", "symfs/opt/app/libdemo.so");
  open({.symfs = at("symfs")});
  EXPECT_THAT(map(kPath).bytes(hidden_), IsEmpty());
  EXPECT_FALSE(map(kPath).symbol(hidden_));
  const std::vector<BinaryProblem> problems = binaries_->problems();
  ASSERT_EQ(problems.size(), 1);
  EXPECT_EQ(problems[0].name, kPath);
  EXPECT_EQ(problems[0].wanted_build_id, "1122334455667788");
  EXPECT_EQ(problems[0].found_build_id, "99aabbccddeeff00");
  EXPECT_THAT(problems[0].tried, Contains(at("symfs/opt/app/libdemo.so")));
  EXPECT_THAT(problems[0].trouble().line(),
              AllOf(HasSubstr(kPath), HasSubstr("99aabbccddeeff00"), HasSubstr("--binaries")));

  place("whole", "extra/libdemo.so");
  open({.symfs = at("symfs"), .directories = {at("extra")}});
  EXPECT_EQ(map(kPath).symbol(hidden_).name, "hidden");
  EXPECT_THAT(messages(), IsEmpty());
}

TEST_F(Search, RefusesAnotherArchitecture) {
  features_ = {.arch = "aarch64"};
  open();
  EXPECT_THAT(map(at("whole")).bytes(0), IsEmpty());
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("is not for aarch64")));
}

TEST_F(Search, IgnoresPaddingOfBuildIds) {
  features_.build_ids[0].id.resize(20);
  place("whole", "extra/.build-id/11/22334455667788");
  open({.directories = {at("extra")}});
  EXPECT_EQ(map(kPath).symbol(hidden_).name, "hidden");
  EXPECT_EQ(map(kPath).build_id(), "1122334455667788");
}

TEST_F(Search, KeepsBuildsOfOnePathApart) {
  place("whole", "first/libdemo.so");
  place("other", "second/libdemo.so");
  const std::vector<u8> other_id{0x99, 0xaa, 0xbb, 0xcc, 0xdd, 0xee, 0xff, 0};
  open({.directories = {at("first"), at("second")}});
  EXPECT_EQ(map(kPath).path(), at("first/libdemo.so"));
  EXPECT_EQ(map(kPath, other_id).path(), at("second/libdemo.so"));
  EXPECT_THAT(binaries_->all(), ElementsAre(&map(kPath, kId), &map(kPath, other_id)));
}

TEST_F(Search, UsesADeletedFilesSuccessorOnlyIfItsIdMatches) {
  const std::string name = at("whole") + " (deleted)";
  open();
  EXPECT_EQ(map(name).path(), "");
  EXPECT_EQ(map(name, kId).path(), at("whole"));
  EXPECT_EQ(map(name, kId).name(), name);
}

TEST_F(Search, ADeletedFileCanBeSupplied) {
  open();
  EXPECT_THAT(map("/opt/app/server (deleted)").bytes(0), IsEmpty());
  EXPECT_THAT(messages(), ElementsAre(testing::EndsWith("ran with --binaries DIR")));
  place("whole", "extra/server");
  open({.directories = {at("extra")}});
  EXPECT_EQ(map("/opt/app/server (deleted)").path(), at("extra/server"));
}

TEST_F(Search, StaysInsideTheSymfs) {
  shell("mkdir symfs");
  open({.symfs = at("symfs")});
  EXPECT_EQ(map(at("whole")).path(), "");
  EXPECT_EQ(map(at("whole"), kId).path(), "");
  EXPECT_EQ(map("/../whole").path(), "");
}

TEST_F(Search, NamesOnlyWhatWasAskedFor) {
  open({.symfs = at("symfs")});
  map("/unused");
  map("/b").bytes(0);
  map("/b").bytes(1);
  map("/a").symbol(0);
  EXPECT_THAT(binaries_->files(), IsEmpty());
  EXPECT_THAT(messages(), ElementsAre(testing::StartsWith("/a: not found"), testing::StartsWith("/b: not found")));
}

TEST_F(Search, RefusesATruncatedFile) {
  const std::string whole = read_file(at("whole"));
  for (const size_t size : {size_t{5}, size_t{63}, size_t{200}, hidden_ + 4, whole.size() - 1}) {
    write_file(at("symfs") + kPath, whole.substr(0, size));
    open({.symfs = at("symfs")});
    EXPECT_THAT(map(kPath).bytes(0), IsEmpty());
    EXPECT_THAT(messages(), ElementsAre(HasSubstr("truncated"))) << size;
  }
}

TEST_F(Search, SurvivesDamage) {
  const std::string whole = read_file(at("whole"));
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 500; ++round) {
    std::string damaged = whole;
    for (int i = 0; i < 40; ++i) damaged[random() % damaged.size()] = static_cast<char>(random());
    write_file(at("damaged"), damaged);
    open();
    const Binary& binary = map(at("damaged"));
    binary.symbol(hidden_);
    binary.lines(hidden_);
    binary.line_table();
    u64 reached = 0;
    for (const Function& function : binary.functions()) {
      ASSERT_GE(function.start, reached);
      reached = function.end;
    }
    const bool has_code = !binary.bytes(0).empty();
    ASSERT_TRUE(has_code || !messages().empty());
    accepted += has_code;
  }
  EXPECT_GT(accepted, 20);
  EXPECT_LT(accepted, 480);
}

TEST_F(Search, FindsBundledFilesAgain) {
  place("stripped", "extra/libdemo.so");
  place("demo.debug", "extra/demo.debug");
  open({.directories = {at("extra")}});
  map(kPath);
  map("/../elsewhere/libdemo.so");
  bundle("bundle");
  shell("rm -r extra");
  open({.symfs = at("bundle")});
  for (const char* path : {kPath, "/../elsewhere/libdemo.so"}) {
    EXPECT_FALSE(map(path).bytes(hidden_).empty());
    EXPECT_EQ(map(path).symbol(hidden_).name, "hidden");
    EXPECT_EQ(map(path).lines(hidden_).at(0).line, 1);
  }
}

TEST_F(Search, OpenBinaryNamesTheCause) {
  using testing::ThrowsMessage;
  EXPECT_THAT([&] { open_binary(at("demo.c")); }, ThrowsMessage<std::runtime_error>(HasSubstr("is not an ELF file")));
  EXPECT_THAT([&] { open_binary(at("absent")); }, ThrowsMessage<std::runtime_error>(HasSubstr("is not a file")));
}

/// Serves files by URL path on loopback.
class FileServer {
 public:
  explicit FileServer(std::map<std::string, std::string> files) : files_(std::move(files)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(socket_, reinterpret_cast<sockaddr*>(&address), size), 0);
    EXPECT_EQ(listen(socket_, 4), 0);
    getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size);
    url_ = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    thread_ = std::thread([this] {
      for (int client = 0; (client = accept(socket_, nullptr, nullptr)) >= 0; close(client)) answer(client);
    });
  }

  ~FileServer() {
    shutdown(socket_, SHUT_RDWR);
    thread_.join();
    close(socket_);
  }

  const std::string& url() const { return url_; }

 private:
  void answer(int client) {
    std::string request;
    for (char c = 0; !request.ends_with("\r\n\r\n") && read(client, &c, 1) == 1;) request += c;
    std::string path;
    std::istringstream(request) >> path >> path;
    const std::string& body = files_[path];
    const std::string reply = std::string("HTTP/1.0 ") + (body.empty() ? "404 Not Found" : "200 OK") +
                              "\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
    send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
  }

  std::map<std::string, std::string> files_;
  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::string url_;
  std::thread thread_;
};

TEST_F(Search, AsksDebuginfodOnlyWhenTold) {
  const FileServer server({{"/buildid/1122334455667788/executable", read_file(at("stripped"))},
                           {"/buildid/1122334455667788/debuginfo", read_file(at("demo.debug"))},
                           {"/buildid/0102030405060708/executable", read_file(at("other"))}});
  setenv("no_proxy", "127.0.0.1", 1);
  setenv("DEBUGINFOD_CACHE_PATH", at("downloads").c_str(), 1);
  open();
  EXPECT_THAT(map(kPath).bytes(hidden_), IsEmpty());

  setenv("DEBUGINFOD_URLS", server.url().c_str(), 1);
  open();
  EXPECT_THAT(first(1, map(kPath).bytes(hidden_)), ElementsAre(0x55));
  EXPECT_EQ(map(kPath).symbol(hidden_).name, "hidden");
  EXPECT_THAT(map("/wrong", std::vector<u8>{1, 2, 3, 4, 5, 6, 7, 8}).bytes(0), IsEmpty());
  EXPECT_THAT(messages(), ElementsAre(HasSubstr("has build id 99aabbccddeeff00")));
}

}  // namespace
}  // namespace ptdecode::test
