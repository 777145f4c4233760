#include "session/perfdata/portable_features.h"

#include "session/perfdata/format.h"
#include "session/perfdata/writer.h"

namespace ptdecode {

std::map<u32, std::vector<u8>> portable_features(const PerfData& data) {
  using namespace perf_file;
  // Those that describe the input's own layout go, and so do unknown ones, which might.
  auto features = data.feature_sections();
  features.erase(features.upper_bound(kLastKnownFeature), features.end());
  for (const u32 feature : {kFeatureAuxtrace, kFeatureDirFormat, kFeatureCompressed}) features.erase(feature);
  // A pipe has these in records of their own, or not at all.
  const Features& known = data.features();
  if (!known.build_ids.empty()) features.try_emplace(kFeatureBuildId, encode_build_ids(known.build_ids));
  if (!known.arch.empty()) features.try_emplace(kFeatureArch, ByteWriter().sized_text(known.arch).vector());
  return features;
}

}  // namespace ptdecode
