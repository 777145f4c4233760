// pprof's profile.proto, compressed with gzip.
#include <zlib.h>

#include <map>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "output/text/escape.h"
#include "output/viewers/writers.h"

namespace ptdecode::viewers {
namespace {

using protozero::pbf_writer;

// Field numbers.
enum { kSampleType = 1, kSample, kMapping, kLocation, kFunction, kString, kDefaultSampleType = 14 };
enum { kType = 1, kUnit };                                                                // of a sample type
enum { kLocations = 1, kValues };                                                         // of a sample
enum { kId = 1, kFile = 5, kBuildId, kHasFunctions, kHasFiles, kHasLines, kHasInlines };  // of a mapping
enum { kMappingId = 2, kLine = 4 };                                                       // of a location
enum { kFunctionId = 1, kLineNumber };                                                    // of a line
enum { kName = 2, kSourceFile = 4 };                                                      // of a function

class Gzip {
 public:
  explicit Gzip(const TextSink& sink) : sink_(sink) {
    constexpr int kGzipWindow = MAX_WBITS + 16;
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~Gzip() { deflateEnd(&stream_); }
  Gzip(const Gzip&) = delete;

  /// Empties `bytes`.
  void take(std::string& bytes, bool last) {
    stream_.next_in = reinterpret_cast<Bytef*>(bytes.data());
    stream_.avail_in = bytes.size();
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(piece_.data());
      stream_.avail_out = piece_.size();
      deflate(&stream_, last ? Z_FINISH : Z_NO_FLUSH);
      sink_({piece_.data(), piece_.size() - stream_.avail_out});
    } while (stream_.avail_out == 0);
    bytes.clear();
  }

 private:
  const TextSink& sink_;
  z_stream stream_{};
  std::string piece_ = std::string(kPieceSize, '\0');
};

/// Neither the kernel nor a shared library.
bool is_program(const FunctionInfo& info) {
  const std::string& name = info.binary;
  return info.path.starts_with('/') && !info.path.starts_with("//") && !name.starts_with('[') &&
         !name.ends_with(".so") && name.find(".so.") == std::string::npos && !name.ends_with(".map");
}

/// A function of the program that ran the most instructions, counting those of the libraries that it called.
std::optional<FunctionId> main_program(const Stacks& stacks) {
  std::map<std::string_view, std::pair<u64, FunctionId>> programs;
  std::vector<u64*> credited{nullptr};
  const auto enter = [&](CallTree::NodeId id) {
    const CallTree::Node& node = stacks.tree[id];
    const FunctionInfo& info = stacks.functions[node.function];
    credited.push_back(is_program(info) ? &programs.try_emplace(info.path, 0, node.function).first->second.first
                                        : credited.back());
    if (credited.back() != nullptr) *credited.back() += node.self.instructions;
    return true;
  };
  stacks.tree.walk(enter, [&](CallTree::NodeId) { credited.pop_back(); });
  const auto most = std::ranges::max_element(programs, {}, [](const auto& program) { return program.second.first; });
  return most != programs.end() ? std::optional(most->second.second) : std::nullopt;
}

/// Writes each string, mapping, function and location when it is first needed, and numbers them in that order.
class ProfileTables {
 public:
  ProfileTables(const FunctionNames& names, pbf_writer& profile) : names_(names), profile_(profile) { string(""); }

  u64 string(std::string_view text) {
    const auto [known, added] = strings_.try_emplace(text, strings_.size());
    if (added) profile_.add_string(kString, printable_utf8(text));
    return known->second;
  }

  /// 0 if the function has no binary. pprof takes the first mapping for the main program.
  u64 mapping(FunctionId function) {
    const FunctionInfo& info = names_[function];
    if (info.path.empty()) return 0;
    const auto [known, added] = mappings_.try_emplace({string(info.path), string(info.build_id)}, mappings_.size() + 1);
    if (!added) return known->second;
    pbf_writer mapping(profile_, kMapping);
    mapping.add_uint64(kId, known->second);
    mapping.add_uint64(kFile, known->first.first);
    mapping.add_uint64(kBuildId, known->first.second);
    // These keep pprof from looking for the binary.
    for (const int has : {kHasFunctions, kHasFiles, kHasLines, kHasInlines}) mapping.add_bool(has, true);
    return known->second;
  }

  /// One location holds a line with all those that it is inlined into.
  u64 location(const CallTree::Node& node) {
    const auto [known, added] = locations_.try_emplace(u64{node.function} << 32 | node.line, locations_.size() + 1);
    if (!added) return known->second;
    std::vector<std::pair<u64, u32>> lines;
    if (node.line == 0) lines.emplace_back(function(node.function, ""), 0);
    for (LineId id = node.line; id != 0; id = names_.line(id).caller) {
      lines.emplace_back(function(names_.line(id).function, names_.line(id).file), names_.line(id).number);
    }
    const u64 mapping_id = mapping(node.function);
    pbf_writer location(profile_, kLocation);
    location.add_uint64(kId, known->second);
    location.add_uint64(kMappingId, mapping_id);
    for (const auto& [function_id, number] : lines) {
      pbf_writer line(location, kLine);
      line.add_uint64(kFunctionId, function_id);
      line.add_uint64(kLineNumber, number);
    }
    return known->second;
  }

 private:
  u64 function(FunctionId id, std::string_view file) {
    const auto [known, added] = functions_.try_emplace({id, string(file)}, functions_.size() + 1);
    if (!added) return known->second;
    const u64 name = string(names_[id].name);
    // Without a system name, pprof leaves the name as it is instead of cutting out template arguments.
    pbf_writer function(profile_, kFunction);
    function.add_uint64(kId, known->second);
    function.add_uint64(kName, name);
    function.add_uint64(kSourceFile, known->first.second);
    return known->second;
  }

  const FunctionNames& names_;
  pbf_writer& profile_;
  std::unordered_map<std::string_view, u64> strings_;
  std::map<std::pair<u64, u64>, u64> mappings_;          ///< by path and build id
  std::map<std::pair<FunctionId, u64>, u64> functions_;  ///< by function and source file
  std::unordered_map<u64, u64> locations_;               ///< by function and line
};

void write_sample_types(const Stacks& stacks, ProfileTables& tables, pbf_writer& profile) {
  const auto add_type = [&](const char* name, const char* unit, StackWeight weight) {
    const u64 name_id = tables.string(name);
    const u64 unit_id = tables.string(unit);
    if (weight == stacks.weight) profile.add_uint64(kDefaultSampleType, name_id);
    pbf_writer type(profile, kSampleType);
    type.add_uint64(kType, name_id);
    type.add_uint64(kUnit, unit_id);
  };
  add_type("instructions", "count", StackWeight::Instructions);
  if (stacks.timed) add_type("time", "nanoseconds", StackWeight::Time);
}

}  // namespace

void write_pprof(const Stacks& stacks, const TextSink& sink) {
  Gzip gzip(sink);
  std::string bytes;
  pbf_writer profile(bytes);
  ProfileTables tables(stacks.functions, profile);
  write_sample_types(stacks, tables, profile);
  if (const std::optional<FunctionId> program = main_program(stacks)) tables.mapping(*program);

  std::vector<u64> path;
  std::vector<u64> replaced;  // for each node of the path, the location that its own stands for too; or 0
  const auto enter = [&](CallTree::NodeId id) {
    const CallTree::Node& node = stacks.tree[id];
    const LineId inlined_at = stacks.functions.line(node.line).caller;
    const u64 location = tables.location(node);
    if (inlined_at != 0 && inlined_at == stacks.tree[node.parent].line) {
      replaced.push_back(std::exchange(path.back(), location));
    } else {
      replaced.push_back(0);
      path.push_back(location);
    }
    if (node.self.instructions == 0 && node.self.time == 0) return true;
    if (bytes.size() >= kPieceSize) gzip.take(bytes, false);
    const std::array values{node.self.instructions, node.self.time};
    pbf_writer sample(profile, kSample);
    sample.add_packed_uint64(kLocations, path.rbegin(), path.rend());
    sample.add_packed_uint64(kValues, values.begin(), values.begin() + (stacks.timed ? 2 : 1));
    return true;
  };
  const auto leave = [&](CallTree::NodeId) {
    path.back() = replaced.back();
    if (replaced.back() == 0) path.pop_back();
    replaced.pop_back();
  };
  stacks.tree.walk(enter, leave);
  gzip.take(bytes, true);
}

}  // namespace ptdecode::viewers
