// pprof's profile.proto, compressed with gzip.
#include <zlib.h>

#include <protozero/pbf_writer.hpp>

#include "output/text/escape.h"
#include "output/viewers/writers.h"

namespace ptdecode::viewers {
namespace {

using protozero::pbf_writer;

// Field numbers.
enum { kSampleType = 1, kSample, kMapping, kLocation, kFunction, kString, kDefaultSampleType = 14 };
enum { kType = 1, kUnit };                       // of a sample type
enum { kLocations = 1, kValues };                // of a sample
enum { kId = 1, kFile = 5, kHasFunctions = 7 };  // of a mapping
enum { kMappingId = 2, kLine = 4 };              // of a location
enum { kFunctionId = 1, kName };                 // of a line, and of a function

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

/// A function's id, plus one, is that of its location too.
void write_tables(const Stacks& stacks, pbf_writer& profile) {
  u64 strings = 0;
  const auto add_string = [&](std::string_view text) {
    profile.add_string(kString, printable_utf8(text));
    return strings++;
  };
  const auto add_type = [&](const char* name, const char* unit, StackWeight weight) {
    const u64 name_id = add_string(name);
    const u64 unit_id = add_string(unit);
    if (weight == stacks.weight) profile.add_uint64(kDefaultSampleType, name_id);
    pbf_writer type(profile, kSampleType);
    type.add_uint64(kType, name_id);
    type.add_uint64(kUnit, unit_id);
  };
  add_string("");
  add_type("instructions", "count", StackWeight::Instructions);
  if (stacks.timed) add_type("time", "nanoseconds", StackWeight::Time);

  std::unordered_map<std::string_view, u64> mappings{{"", 0}};
  for (FunctionId id = 0; id < stacks.functions.size(); ++id) {
    const FunctionInfo& info = stacks.functions[id];
    const auto [known, added] = mappings.try_emplace(info.binary, mappings.size());
    if (added) {
      const u64 file = add_string(info.binary);
      pbf_writer mapping(profile, kMapping);
      mapping.add_uint64(kId, known->second);
      mapping.add_uint64(kFile, file);
      mapping.add_bool(kHasFunctions, true);
    }
    const u64 name = add_string(info.name);
    {
      // Without a system name, pprof leaves the name as it is instead of cutting out template arguments.
      pbf_writer function(profile, kFunction);
      function.add_uint64(kId, id + 1);
      function.add_uint64(kName, name);
    }
    pbf_writer location(profile, kLocation);
    location.add_uint64(kId, id + 1);
    location.add_uint64(kMappingId, known->second);
    pbf_writer(location, kLine).add_uint64(kFunctionId, id + 1);
  }
}

}  // namespace

void write_pprof(const Stacks& stacks, const TextSink& sink) {
  Gzip gzip(sink);
  std::string bytes;
  pbf_writer profile(bytes);
  write_tables(stacks, profile);

  std::vector<u64> path;
  const auto enter = [&](CallTree::NodeId id) {
    const CallTree::Node& node = stacks.tree[id];
    path.push_back(node.function + 1);
    if (node.self.instructions == 0 && node.self.time == 0) return true;
    if (bytes.size() >= kPieceSize) gzip.take(bytes, false);
    const std::array values{node.self.instructions, node.self.time};
    pbf_writer sample(profile, kSample);
    sample.add_packed_uint64(kLocations, path.rbegin(), path.rend());
    sample.add_packed_uint64(kValues, values.begin(), values.begin() + (stacks.timed ? 2 : 1));
    return true;
  };
  stacks.tree.walk(enter, [&](CallTree::NodeId) { path.pop_back(); });
  gzip.take(bytes, true);
}

}  // namespace ptdecode::viewers
