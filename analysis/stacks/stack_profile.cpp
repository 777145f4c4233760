#include "analysis/stacks/stack_profile.h"

#include <utility>

#include "analysis/common/aggregation.h"
#include "analysis/counts/hash.h"
#include "analysis/stacks/tracker.h"
#include "analysis/stacks/tree_builder.h"
#include "ptdecode/errors.h"

namespace ptdecode {
namespace {

class ProfileSum final : public Aggregation {
 public:
  ProfileSum(StackProfile& sum, StackProfileOptions options) : sum_(sum), options_(std::move(options)) {}

  Commit measure(const Trace& trace, const DecodeOptions& decode, const std::string& /*path*/) override {
    const auto part =
        std::make_shared<StackProfile>(trace, StackProfileOptions{decode, options_.filter, options_.inlines});
    return [this, part] { sum_.merge(*part); };
  }

  bool knows_copies() const override { return true; }

 private:
  StackProfile& sum_;
  StackProfileOptions options_;
};

}  // namespace

FunctionId StackProfile::Data::adopt(const FunctionInfo& info) {
  const std::string key = key_of(info);
  const BinaryName name{info.path, info.binary};
  BinaryName& kept = binaries.try_emplace(key, name).first->second;
  kept = std::min(kept, name);
  return names.intern(key, info.name, [&] {
    return FunctionInfo{info.name, info.binary, Role::Ordinary, true, info.path, info.build_id};
  });
}

FunctionInfo StackProfile::Data::describe(FunctionId id) const {
  FunctionInfo info = names[id];
  if (id < kAbsences) return info;
  const BinaryName& binary = binaries.at(key_of(info));
  info.path = binary.path;
  info.binary = binary.file;
  return info;
}

void StackProfile::Data::describe_all(FunctionNames& result) const {
  for (FunctionId id = kAbsences; id < names.size(); ++id) {
    result.intern(key_of(names[id]), names[id].name, [&] { return describe(id); });
  }
}

void StackProfile::Data::add(const FunctionNames& their_names, const CallTable& their_table,
                             const CallTree& their_tree) {
  std::vector<FunctionId> ids(their_names.size());
  const auto own_id = [&](FunctionId id) {
    if (id >= kAbsences && ids[id] == 0) ids[id] = adopt(their_names[id]);
    return id < kAbsences ? id : ids[id];
  };
  for (FunctionId id = 0; id < their_table.rows().size(); ++id) {
    const CallTable::Row& row = their_table.rows()[id];
    if (!row.empty() && (id < kAbsences || their_names[id].shown)) table.row_of(own_id(id)) += row;
  }
  CallTree::NodeId at = tree.root();
  const auto enter = [&](CallTree::NodeId node) {
    at = tree.child(at, own_id(their_tree[node].function));
    tree[at].self += their_tree[node].self;
    return true;
  };
  their_tree.walk(enter, [&](CallTree::NodeId) { at = tree[at].parent; });
}

StackProfile::StackProfile() : data_(std::make_unique<Data>()) {}
StackProfile::StackProfile(StackProfile&& other) noexcept = default;
StackProfile& StackProfile::operator=(StackProfile&& other) noexcept = default;
StackProfile::~StackProfile() = default;

StackProfile::StackProfile(const Trace& trace, const StackProfileOptions& options) : StackProfile() {
  Session& session = session_of(trace);
  FunctionNames names(options.filter);
  StackTracker tracker(session, names, options.decode, options.filter, {.inlines = options.inlines});
  CallTable table;
  TreeBuilder builder(names);
  tracker.run({&table, &builder});
  if (is_cancelled(options.decode)) throw std::runtime_error("the decode was cancelled, so its stacks are not whole");
  if (builder.overflowed()) warn_of_full_tree(session);
  data_->timed = tracker.timed();
  data_->inlines = options.inlines;
  data_->add(names, table, builder.tree());
  std::string result = counts::hash_of(data_->encode());
  data_->recordings[counts::hash_of(session.data())] = std::move(result);
}

bool StackProfile::is_saved(const std::string& path) { return saved::has_magic(kStacksFormat, path); }

StackProfile StackProfile::load(const std::string& path) {
  StackProfile loaded;
  loaded.data_->decode(saved::read_file(kStacksFormat, path), path);
  return loaded;
}

StackProfile StackProfile::from_bytes(std::string_view saved) {
  StackProfile loaded;
  loaded.data_->decode(saved, "the data");
  return loaded;
}

StackProfile StackProfile::load(const std::vector<std::string>& paths,
                                const std::function<void(const std::string&)>& skip) {
  return saved::load_all<StackProfile>(paths, skip,
                                       [](const StackProfile& loaded) { return loaded.data_->recordings; });
}

StackProfile StackProfile::of(const RecordingSet& files, const StackProfileOptions& options) {
  RecordingSet recordings = files;
  recordings.paths.clear();
  std::vector<std::string> stored;
  for (const std::string& path : files.paths) (is_saved(path) ? stored : recordings.paths).push_back(path);
  const auto refuse = [](const std::string& cause) { throw BadInput(cause); };
  StackProfile all = files.skip ? load(stored, files.skip) : load(stored, refuse);
  if (options.inlines && !all.data_->recordings.empty() && !all.has_inlines()) {
    throw CannotAnswer("the stacks were saved without inlined functions");
  }
  StackProfileOptions alike = options;
  alike.inlines |= all.has_inlines();
  ProfileSum(all, alike).add_any(recordings, options.decode);
  if (all.data_->recordings.empty()) throw BadInput("none of the files could be used");
  return all;
}

void StackProfile::save(const TextSink& sink) const { sink(data_->encode()); }

void StackProfile::merge(const StackProfile& other) {
  const Data& theirs = *other.data_;
  const saved::Merging merging = saved::plan_merge(kStacksFormat, data_->recordings, theirs.recordings);
  if (merging == saved::Merging::Stays) return;
  if (merging == saved::Merging::IsReplaced) {
    data_ = std::make_unique<Data>();
    data_->timed = theirs.timed;
    data_->inlines = theirs.inlines;
  }
  if (data_->timed != theirs.timed) {
    throw CannotAnswer("only some of the traces have timestamps, so their durations do not add up");
  }
  if (data_->inlines != theirs.inlines) throw CannotAnswer("only some of the stacks have inlined functions");
  FunctionNames their_names({});
  theirs.describe_all(their_names);
  data_->add(their_names, theirs.table, theirs.tree);
  data_->recordings.insert(theirs.recordings.begin(), theirs.recordings.end());
}

std::vector<std::string> StackProfile::recordings() const { return saved::names_of(data_->recordings); }

bool StackProfile::has_inlines() const { return data_->inlines; }

}  // namespace ptdecode
