#include "analysis/diff/measured_run.h"

#include "analysis/stacks/tree_builder.h"

namespace ptdecode::diffing {

MeasuredRun::MeasuredRun(Session& session, const DecodeOptions& decode, const DiffOptions& options, bool inlines)
    : names(options.filter) {
  require_every_branch(session);
  TreeBuilder builder(names);
  std::vector<StackObserver*> observers{&table};
  if (options.stacks) observers.push_back(&builder);
  StackTracker tracker(session, names, decode, options.filter, {.inlines = inlines});
  timed = tracker.timed();
  code.emplace(annotating::count_code_while(tracker, observers, session, names, decode, options.filter));
  if (builder.overflowed()) warn_of_full_tree(session);
  tree = std::move(builder.tree());

  // The names also hold functions that were met only in flows from wrong guesses.
  for (FunctionId id = kAbsences; id < table.rows().size(); ++id) {
    if (!table.rows()[id].empty()) functions.push_back(id);
  }
  std::ranges::sort(functions, {}, [&](FunctionId id) {
    const FunctionInfo& info = names[id];
    return std::tuple(std::string_view(info.path), info.is_stripped() ? info.name.size() : 0,
                      std::string_view(info.name));
  });
}

}  // namespace ptdecode::diffing
