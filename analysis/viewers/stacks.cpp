#include <algorithm>

#include "analysis/viewers/writers.h"

namespace ptdecode {
namespace viewers {

CallTree grow_tree(Session& session, StackTracker& tracker, std::vector<StackObserver*> others,
                   const std::function<void(const Stretch&)>& visit) {
  TreeBuilder builder(tracker.functions());
  others.push_back(&builder);
  tracker.run(std::move(others), visit);
  if (builder.overflowed()) {
    session.warn("there are more than " + std::to_string(TreeBuilder::kMaxNodes) +
                 " distinct stacks, so some are cut short; choose less with --time or --tid");
  }
  builder.tree().sort(tracker.functions());
  return std::move(builder.tree());
}

void write_folded(const Stacks& stacks, const TextSink& sink) {
  std::vector<std::string> names;
  names.reserve(stacks.functions.size());
  for (FunctionId id = 0; id < stacks.functions.size(); ++id) {
    std::string name = printable(stacks.functions[id].name);
    std::ranges::replace(name, ';', ':');  // the format has no escapes
    names.push_back(name + ';');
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
  Session& session = session_of(trace);
  StackTracker tracker(session, options.decode, options.filter);
  if (options.weight == StackWeight::Time && !tracker.timed()) {
    session.warn("the trace has no timestamps, so stacks are weighted by instructions");
  }
  if (options.format == StackFormat::Html) return viewers::write_page(session, tracker, options, sink);
  const CallTree tree = viewers::grow_tree(session, tracker);
  const viewers::Stacks stacks{tree, tracker.functions(), tracker.timed(),
                               tracker.timed() ? options.weight : StackWeight::Instructions};
  (options.format == StackFormat::Folded ? viewers::write_folded : viewers::write_pprof)(stacks, sink);
}

}  // namespace ptdecode
