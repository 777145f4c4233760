#include "session/perfdata/deferred_chains.h"

#include <algorithm>

#include "session/perfdata/format.h"

namespace ptdecode {
namespace {

constexpr u64 kUserDeferred = -u64{640};  // PERF_CONTEXT_USER_DEFERRED, which goes before the cookie
constexpr size_t kPlaceholderSize = 2 * sizeof(u64);

}  // namespace

std::optional<u64> DeferredChains::cookie_of(Bytes chain) {
  if (chain.size() < kPlaceholderSize) return std::nullopt;
  const auto [context, cookie] = load<std::array<u64, 2>>(chain.last(kPlaceholderSize).data());
  return context == kUserDeferred ? std::optional(cookie) : std::nullopt;
}

void DeferredChains::index(const RecordStore& records, const RecordedEvents& events) {
  entries_.clear();
  for (u32 number = 0; number < records.size(); ++number) {
    if (records.type(number) != perf_file::kCallchainDeferred) continue;
    Record record = records.record(number);
    events.identify(record);
    entries_.push_back({ByteReader(record.body).read<u64>(), record.tid, number});
  }
  std::sort(entries_.begin(), entries_.end());
}

std::optional<size_t> DeferredChains::find(const RecordStore& records, u64 cookie, const Record& sample) const {
  // A cookie can come again in a long recording, so this takes the first that is not earlier than the sample.
  const auto found = std::ranges::partition_point(entries_, [&](const Entry& entry) {
    return std::tuple(entry.cookie, entry.tid, records.time(entry.record)) <
           std::tuple(cookie, sample.tid, sample.time);
  });
  if (found == entries_.end() || found->cookie != cookie || found->tid != sample.tid) return std::nullopt;
  return found->record;
}

void DeferredChains::merge(const RecordStore& records, const Record& sample, SampleFields& fields) const {
  const std::optional<u64> cookie = cookie_of(fields.call_chain);
  if (!cookie) return;
  fields.call_chain = fields.call_chain.first(fields.call_chain.size() - kPlaceholderSize);
  const std::optional<size_t> number = find(records, *cookie, sample);
  if (!number) return;

  const Record deferred = records.record(*number);
  ByteReader reader(deferred.body);
  reader.skip(sizeof *cookie);
  const auto count = reader.read<u64>();
  if (count > reader.left() / sizeof(u64)) return;
  const Bytes user_frames = reader.take(count * sizeof(u64));  // they start with PERF_CONTEXT_USER
  auto whole = std::make_shared<std::vector<u8>>(fields.call_chain.begin(), fields.call_chain.end());
  whole->insert(whole->end(), user_frames.begin(), user_frames.end());
  fields.call_chain = *whole;
  fields.merged_chain = std::move(whole);
}

}  // namespace ptdecode
