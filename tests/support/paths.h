// Files for tests.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ptdecode::test {

/// A new folder that is removed with its contents.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);

/// Makes missing folders too.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace ptdecode::test
