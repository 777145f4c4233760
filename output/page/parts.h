// The parts of the page's data. Each function gives the type in script/data.d.ts that it names.
#pragma once

#include <set>

#include "analysis/survey/survey.h"
#include "output/text/json.h"
#include "ptdecode/diff.h"
#include "ptdecode/stacks.h"

namespace ptdecode::page {

/// Numbers strings in the order of their first use.
class StringTable {
 public:
  size_t index_of(std::string_view text);
  const Json& json() const { return json_; }

 private:
  std::map<std::string, size_t, std::less<>> indexes_;
  Json json_ = Json::array();
};

/// Numbers the functions that the page mentions in the order of their first use, which unlike their ids is the same in
/// every run.
class NameTable {
 public:
  explicit NameTable(const FunctionNames& names);

  /// kRootFrame and kLeftOutFrame become -1 and -2.
  i64 index_of(FunctionId function);

  /// For one that is known by its name and its binary's path.
  i64 index_of(std::string_view function, const std::string& path);

  const std::string& path_of(FunctionId function) const { return names_[function].path; }

  /// NameData[].
  const Json& json() const { return json_; }

 private:
  const FunctionNames& names_;
  std::map<std::string, std::string> binaries_;  ///< by path: the file name, unless another has that too
  std::map<std::pair<std::string, std::string>, i64> indexes_;
  std::vector<i64> by_id_;
  Json json_ = Json::array();
};

/// How a run is part of its page.
struct RunSetting {
  double room = 1;  ///< its share of the page's size

  /// For the old run of two: the build ids of the new one. The source files of today fit no other binary.
  const std::set<std::string>* current_builds = nullptr;
};

/// NameData.
Json name_json(const std::string& function, const std::string& binary);

/// ThreadsData.
Json threads_json(const SurveyedThreads& threads, NameTable& names, StringTable& files);

/// SlowData.
Json slow_calls_json(const SlowCalls& slow, NameTable& names);

/// SourceData[]. It decodes the trace once more.
Json sources_json(Session& session, const Survey& survey, const StackOptions& options, const RunSetting& setting,
                  NameTable& names, StringTable& files);

/// ChangeData. The difference must have stacks.
Json change_json(const Difference& difference, const std::string& function, bool with_source);

/// Notice[], with what explains the rest first. It must be asked for after the last decode.
Json notices_json(const Session& session, const Health& health);

/// Option[]: those that find the recording's binaries, and those that choose a part of it.
Json input_json(const Session& session);
Json scope_json(const StackOptions& options);

}  // namespace ptdecode::page
