// A fixture that compiles small programs, and keeps the host's caches and servers out of the search.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <sstream>

#include "session/binaries/binaries.h"
#include "session/perfdata/perf_data.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/recording_builder.h"

namespace ptdecode::test {

class Workshop : public testing::Test {
 protected:
  Workshop() {
    setenv("HOME", at("home").c_str(), 1);
    unsetenv("PERF_BUILDID_DIR");
    unsetenv("DEBUGINFOD_URLS");
  }

  std::string at(const std::string& name) const { return folder_ / name; }

  /// Runs a shell command in the folder and returns its output.
  std::string shell(const std::string& command) const {
    const Outcome outcome = run({"sh", "-ec", "cd \"$0\"; " + command, folder_.path()});
    EXPECT_EQ(outcome.status, 0) << command << '\n' << outcome.err;
    return outcome.out;
  }

  /// Writes `source` to the file `name`, and runs `command` with that name added.
  void compile(const std::string& name, const std::string& source, const std::string& command) const {
    write_file(at(name), source);
    shell(command + " " + name);
  }

  /// The value of a symbol, by nm.
  u64 address_in(const std::string& file, const std::string& symbol) const {
    return std::stoull(shell("nm " + file + " | grep ' " + symbol + "$'"), nullptr, 16);
  }

  Binaries& open(SearchPaths paths = {}) {
    binaries_ = std::make_unique<Binaries>(features_, conversion_, std::move(paths));
    return *binaries_;
  }

  const Binary& map(const std::string& path, Bytes id = {}) {
    return binary_of(binaries_->user_mapping(7, path, id, {0x10000, 0x20000, 0}));
  }

  /// Copies all files in use to a new symfs.
  void bundle(const std::string& name) const {
    for (const UsedFile& file : binaries_->files()) {
      write_file(at(name + "/" + file.symfs_path),
                 file.path.empty() ? std::string(file.contents.begin(), file.contents.end()) : read_file(file.path));
    }
  }

  std::vector<std::string> messages() const {
    std::vector<std::string> all;
    for (const BinaryProblem& problem : binaries_->problems()) all.push_back(problem.trouble().line());
    return all;
  }

  TempDir folder_;
  Features features_;
  TimeConversion conversion_;
  std::unique_ptr<Binaries> binaries_;
};

inline std::vector<u8> first(size_t count, Bytes bytes) {
  return {bytes.begin(), bytes.begin() + std::min(count, bytes.size())};
}

}  // namespace ptdecode::test
