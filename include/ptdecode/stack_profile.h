// The calls and stacks of many recordings as one value, which can be saved and merged in any order.
//
//   StackProfile profile(Trace::open("first.data"));
//   profile.merge(StackProfile::load("others.stacks"));
//   write_stacks(profile, {.format = StackFormat::Pprof}, sink);
//
// Everything here throws std::runtime_error, with a line for the user, when it fails. Different objects, and const
// ones, can be used by any number of threads at once.
#pragma once

#include <memory>

#include "ptdecode/calls.h"
#include "ptdecode/stacks.h"

namespace ptdecode {

struct StackProfileOptions {
  DecodeOptions decode{};
  Filter filter{};
  bool inlines = false;  ///< inlined functions are frames
};

/// Functions are matched by name and by their binary's build id or, without one, its path. Members that are named
/// like those of Counts do the same. One that has been moved from can only be assigned to.
class PTDECODE_API StackProfile {
 public:
  StackProfile();
  explicit StackProfile(const Trace& trace, const StackProfileOptions& options = {});
  StackProfile(StackProfile&& other) noexcept;
  StackProfile& operator=(StackProfile&& other) noexcept;
  ~StackProfile();

  static bool is_saved(const std::string& path);
  static StackProfile load(const std::string& path);
  static StackProfile from_bytes(std::string_view saved);
  static StackProfile load(const std::vector<std::string>& paths, const std::function<void(const std::string&)>& skip);
  void save(const TextSink& sink) const;

  /// Fails too if only one of the two has timestamps, or inlined functions.
  void merge(const StackProfile& other);

  /// Loads the files of the set that are saved profiles, and decodes and merges the others.
  static StackProfile of(const RecordingSet& files, const StackProfileOptions& options = {});

  std::vector<std::string> recordings() const;
  bool has_inlines() const;

  struct Data;
  const Data& data() const { return *data_; }  ///< for the library's own use

 private:
  std::unique_ptr<Data> data_;
};

/// The table alone, since single calls are not kept. Of `options`, only `function`, `order` and `top` apply.
PTDECODE_API CallProfile measure_calls(const StackProfile& profile, const CallOptions& options = {});

/// As folded text, or for pprof without lines. Of `options`, only `format`, `weight` and `max_stack` apply.
PTDECODE_API void write_stacks(const StackProfile& profile, const StackOptions& options, const TextSink& sink);

}  // namespace ptdecode
