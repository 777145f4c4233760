// The format of saved stacks, which docs/stacks.md describes.
#include <algorithm>

#include "analysis/stacks/stack_profile.h"

namespace ptdecode {
namespace {

enum StacksFlag : u8 { kHasTimes = 1, kHasInlines = 2 };

void put_row(ByteWriter& out, const CallTable::Row& row) {
  out.put(row.arrivals, row.local_calls, row.self, row.total);
  u64 buckets = 0;
  row.durations.for_each_bucket([&](u32, u64) { ++buckets; });
  out.put(row.durations.min(), row.durations.max(), buckets);
  row.durations.for_each_bucket([&](u32 bucket, u64 calls) { out.put(bucket, calls); });
}

bool take_row(ByteReader& in, CallTable::Row& row) {
  row.arrivals = in.read<decltype(row.arrivals)>();
  row.local_calls = in.read<u64>();
  row.self = in.read<Cost>();
  row.total = in.read<Cost>();
  const auto [least, most] = in.read<std::array<u64, 2>>();
  row.durations.widen(least, most);
  return saved::read_list(in, [&, least = least, most = most] {
    const auto bucket = in.read<u32>();
    const auto calls = in.read<u64>();
    const bool fits = least <= most && bucket >= Histogram::bucket_of(least) && bucket <= Histogram::bucket_of(most);
    if (fits) row.durations.count_in(bucket) = calls;
    return fits && calls != 0 && calls < u64{1} << 56;  // so that no sum of them wraps
  });
}

/// Each node comes before its callees, which are in order of their functions' numbers.
void put_tree(ByteWriter& out, const CallTree& tree, const std::vector<u32>& numbers) {
  struct Pending {
    CallTree::NodeId node;
    u32 depth;
  };
  out.put(u64{tree.size() - CallTree().size()});
  for (std::vector<Pending> pending{{tree.root(), 0}}; !pending.empty();) {
    const auto [id, depth] = pending.back();
    pending.pop_back();
    if (depth != 0) out.put(depth, numbers[tree[id].function], tree[id].self);
    const size_t first = pending.size();
    for (auto child = tree[id].first_child; child != 0; child = tree[child].next_sibling)
      pending.push_back({child, depth + 1});
    std::ranges::sort(std::span(pending).subspan(first), std::greater(),
                      [&](const Pending& each) { return numbers[tree[each.node].function]; });
  }
}

bool take_tree(ByteReader& in, CallTree& tree, size_t functions) {
  std::vector<CallTree::NodeId> path{tree.root()};
  return saved::read_list(in, [&] {
    const auto [depth, function] = in.read<std::array<u32, 2>>();
    if (depth == 0 || depth > path.size() || function >= functions) return false;
    path.resize(depth);
    path.push_back(tree.child(path.back(), function));
    tree[path.back()].self += in.read<Cost>();
    return true;
  });
}

}  // namespace

std::string StackProfile::Data::encode() const {
  std::map<std::string, std::map<std::string_view, FunctionId>> functions;  // by the binary's key, then by name
  for (FunctionId id = kAbsences; id < names.size(); ++id) functions[key_of(names[id])][names[id].name] = id;

  return saved::encode(kStacksFormat, recordings, [&](ByteWriter& out) {
    std::vector<u32> numbers(names.size());
    u32 next = 0;
    const auto put_function = [&](FunctionId id) {
      numbers[id] = next++;
      put_row(out, id < table.rows().size() ? table.rows()[id] : CallTable::Row{});
    };
    out.put(static_cast<u8>((timed ? kHasTimes : 0) | (inlines ? kHasInlines : 0)));
    for (FunctionId id = 0; id < kAbsences; ++id) put_function(id);
    out.put(u64{functions.size()});
    for (const auto& [key, by_name] : functions) {
      const FunctionInfo first = describe(by_name.begin()->second);
      for (const std::string& text : {first.build_id, first.path, first.binary}) saved::put_text(out, text);
      out.put(u64{by_name.size()});
      for (const auto& [name, id] : by_name) {
        saved::put_text(out, name);
        put_function(id);
      }
    }
    put_tree(out, tree, numbers);
  });
}

void StackProfile::Data::decode(std::string_view bytes, const std::string& name) {
  recordings = saved::decode(kStacksFormat, bytes, name, [&](ByteReader& in) {
    const auto flags = in.read<u8>();
    timed = (flags & kHasTimes) != 0;
    inlines = (flags & kHasInlines) != 0;
    for (FunctionId id = 0; id < kAbsences; ++id) {
      if (!take_row(in, table.row_of(id))) return false;
    }
    const auto take_binary = [&] {
      FunctionInfo info;
      for (std::string* text : {&info.build_id, &info.path, &info.binary}) *text = saved::take_text(in);
      return info.build_id.find_first_not_of("0123456789abcdef") == std::string::npos && saved::read_list(in, [&] {
               info.name = saved::take_text(in);
               const size_t next = names.size();
               return adopt(info) == next && take_row(in, table.row_of(next));
             });
    };
    return saved::read_list(in, take_binary) && take_tree(in, tree, names.size());
  });
}

}  // namespace ptdecode
