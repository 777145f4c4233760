#include <algorithm>

#include "analysis/common/aggregation.h"
#include "analysis/stacks/stack_profile.h"
#include "output/page/page.h"
#include "output/text/escape.h"
#include "output/viewers/writers.h"

namespace ptdecode {
namespace viewers {
namespace {

class StackSum final : public Aggregation {
 public:
  explicit StackSum(const StackOptions& options) : options_(options), names_(options.filter) {}

  Commit measure(const Trace& trace, const DecodeOptions& decode, const std::string& /*path*/) override {
    Session& session = session_of(trace);
    StackTracker tracker(session, names_, decode, options_.filter,
                         {.inlines = options_.inlines, .lines = options_.format == StackFormat::Pprof});
    const auto part = std::make_shared<Part>(Part{grow_tree(session, tracker, options_.weight), tracker.timed()});
    return [this, &session, part] {
      sum_.timed &= part->timed;
      if (part->tree.size() > sum_.tree.size()) std::swap(part->tree, sum_.tree);
      if (!sum_.tree.merge(part->tree, sum_.tree.root(), TreeBuilder::kMaxNodes)) warn_of_full_tree(session);
    };
  }

  bool measures_side_by_side() const override {
    const bool shows_build_ids = options_.format == StackFormat::Pprof;
    return !shows_build_ids && FunctionNames::is_same_in_any_order(options_.filter);
  }

  void write(const TextSink& sink) {
    prepare_for_writing(sum_.tree, names_, options_);
    const Stacks stacks{sum_.tree, names_, sum_.timed, sum_.timed ? options_.weight : StackWeight::Instructions};
    (options_.format == StackFormat::Folded ? write_folded : write_pprof)(stacks, sink);
  }

 private:
  struct Part {
    CallTree tree;
    bool timed = true;
  };

  const StackOptions& options_;
  FunctionNames names_;
  Part sum_;
};

}  // namespace

CallTree grow_tree(Session& session, StackTracker& tracker, StackWeight weight) {
  if (weight == StackWeight::Time && !tracker.timed()) {
    session.warn("the trace has no timestamps, so stacks are weighted by instructions");
  }
  TreeBuilder builder(tracker.functions().names(), tracker.functions().detail().lines);
  tracker.run({&builder});
  if (builder.overflowed()) warn_of_full_tree(session);
  return std::move(builder.tree());
}

void prepare_for_writing(CallTree& tree, FunctionNames& functions, const StackOptions& options) {
  if (options.max_stack != 0) tree = tree.truncated(options.max_stack, outer_frames(functions));
  tree.sort(functions);
}

void write_folded(const Stacks& stacks, const TextSink& sink) {
  std::vector<std::string> names;
  names.reserve(stacks.functions.size());
  for (FunctionId id = 0; id < stacks.functions.size(); ++id) {
    names.push_back(folded_frame(stacks.functions[id].name) + ';');
  }
  std::string path;
  std::string out;
  const auto enter = [&](CallTree::NodeId id) {
    const CallTree::Node& node = stacks.tree[id];
    path += names[node.function];
    const u64 weight = stacks.weight == StackWeight::Time ? node.self.time : node.self.instructions;
    if (weight == 0) return true;
    out.append(path).back() = ' ';
    out.append(std::to_string(weight)) += '\n';
    if (out.size() >= kPieceSize) {
      sink(out);
      out.clear();
    }
    return true;
  };
  const auto leave = [&](CallTree::NodeId id) { path.resize(path.size() - names[stacks.tree[id].function].size()); };
  stacks.tree.walk(enter, leave);
  sink(out);
}

}  // namespace viewers

void write_stacks(const Trace& trace, const StackOptions& options, const TextSink& sink) {
  if (options.format == StackFormat::Html) return page::write(trace, options, sink);
  viewers::StackSum sum(options);
  sum.add(trace, options.decode);
  sum.write(sink);
}

void write_stacks(const StackProfile& profile, const StackOptions& options, const TextSink& sink) {
  if (options.format == StackFormat::Html)
    throw BadOption("the page needs a recording; saved stacks give folded and pprof");
  const StackProfile::Data& data = profile.data();
  if (options.weight == StackWeight::Time && !data.timed) throw CannotAnswer("the saved stacks have no times");
  FunctionNames names({});
  data.describe_all(names);
  CallTree tree = data.tree;
  viewers::prepare_for_writing(tree, names, options);
  const viewers::Stacks stacks{tree, names, data.timed, options.weight};
  (options.format == StackFormat::Folded ? viewers::write_folded : viewers::write_pprof)(stacks, sink);
}

void write_stacks(const RecordingSet& recordings, const StackOptions& options, const TextSink& sink) {
  if (options.format == StackFormat::Html) {
    throw BadOption("the page shows one recording; the formats folded and pprof add up several");
  }
  viewers::StackSum sum(options);
  sum.add(recordings, options.decode);
  sum.write(sink);
}

}  // namespace ptdecode
