#include "ptdecode/calls.h"

#include <stdexcept>

#include "analysis/common/aggregation.h"
#include "analysis/stacks/call_table.h"
#include "analysis/stacks/single_calls.h"
#include "analysis/stacks/tracker.h"

namespace ptdecode {
namespace {

[[noreturn]] void never_ran(const std::string& name, const CallProfile& all) {
  constexpr size_t kMostSuggestions = 5;
  std::string message = "no function named '" + name + "' ran";
  size_t suggested = 0;
  for (const FunctionCalls& row : all.functions) {
    if (row.function.find(name) == std::string::npos || suggested == kMostSuggestions) continue;
    message += (suggested++ == 0 ? "; similar names: " : ", ") + row.function;
  }
  throw CannotAnswer(message);
}

class CallSum final : public Aggregation {
 public:
  explicit CallSum(const CallOptions& options)
      : options_(options), names_(options.filter), singles_(names_, options.function) {}

  void measure(const Trace& trace, const DecodeOptions& decode, const std::string& path) override {
    Session& session = session_of(trace);
    StackTracker tracker(session, names_, decode, options_.filter, {.inlines = options_.inlines});
    if (!tracker.timed()) session.warn("the trace has no timestamps, so durations are counted in instructions");
    part_ = std::make_unique<Part>(Part{tracker.timed(), {}, {names_, options_.function, path}});
    std::vector<StackObserver*> observers{&part_->table};
    if (!options_.function.empty()) observers.push_back(&part_->singles);
    tracker.run(std::move(observers));
  }

  void commit(const Trace& /*trace*/) override {
    if (timed_.value_or(part_->timed) != part_->timed) {
      throw CannotAnswer("only some of the traces have timestamps, so their durations do not add up");
    }
    timed_ = part_->timed;
    table_.merge(part_->table);
    singles_.merge(part_->singles);
    part_.reset();
  }

  /// Whether a function was asked for that no frame had the name of.
  bool lacks_function() const {
    return !options_.function.empty() && table_.profile(names_, false, options_.function).functions.empty();
  }

  CallProfile profile() const {
    const std::string& function = options_.function;
    const bool timed = timed_.value_or(false);
    CallProfile profile = table_.profile(names_, timed, function);
    if (function.empty()) return profile;
    if (profile.functions.empty() && !is_cancelled(options_.decode)) never_ran(function, table_.profile(names_, timed));
    profile.slowest = singles_.slowest();
    profile.typical = singles_.like(table_.durations(names_, function).quantile(50));
    return profile;
  }

 private:
  struct Part {
    bool timed;
    CallTable table;
    SingleCalls singles;
  };

  const CallOptions& options_;
  FunctionNames names_;
  std::unique_ptr<Part> part_;
  std::optional<bool> timed_;
  CallTable table_;
  SingleCalls singles_;
};

template <class Input>
CallProfile sum_calls(const Input& input, CallOptions options) {
  CallSum sum(options);
  sum.add(input, options.decode);
  if (options.inlines || !sum.lacks_function() || is_cancelled(options.decode)) return sum.profile();
  options.inlines = true;
  return sum_calls(input, options);
}

}  // namespace

CallProfile measure_calls(const Trace& trace, const CallOptions& options) { return sum_calls(trace, options); }

CallProfile measure_calls(const RecordingSet& recordings, const CallOptions& options) {
  return sum_calls(recordings, options);
}

}  // namespace ptdecode
