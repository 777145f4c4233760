// Joins the printers to the pipeline.
#include "ptdecode/script.h"

#include <algorithm>
#include <atomic>
#include <map>

#include "output/script/call_printer.h"
#include "output/script/dlfilter.h"
#include "output/script/event_text.h"
#include "output/script/json_printer.h"
#include "output/script/run_printer.h"
#include "output/script/sample_printer.h"
#include "session/pipeline/sample_cursor.h"

namespace ptdecode::script {
namespace {

/// For the cached text of all threads.
constexpr size_t kCacheBytes = 24 << 20;
constexpr size_t kLeastCacheBytes = 1 << 20;

/// Text that is printed in order goes out in pieces of this size, which stay in the processor's cache.
constexpr size_t kPieceBytes = 64 << 10;

constexpr ptrdiff_t kLookAhead = 4;

bool is_sample(const RawSample& sample) {
  return sample.kind != SampleKind::Error && sample.kind != SampleKind::Sideband;
}

/// Whether each line depends on those before it.
bool needs_order(const Plan& plan) {
  const ScriptOptions& options = plan.options;
  return !options.dlfilter.empty() || !options.graph_functions.empty() ||
         options.times == ScriptOptions::Times::Delta ||
         (!plan.is_json() && plan.all_fields.has({Field::Srccode, Field::DataSrc}));
}

/// --graph-function: lets a thread's samples pass while it is inside one of the functions.
class FunctionGate {
 public:
  explicit FunctionGate(const CodeMatcher& functions) : functions_(functions) {}

  bool passes(const RawSample& sample, Symbolizer& symbolizer) {
    if (functions_.empty()) return true;
    const std::pair thread(thread_key(sample.task, sample.cpu), sample.task.life);
    const auto inside = entry_depths_.find(thread);
    if (inside != entry_depths_.end()) {
      // Returns may not be among the samples, so the next call from outside must end the function too.
      const bool enters = (sample.flags & (kCall | kTraceEnd | kAsync | kSyscallRet)) == kCall;
      if (sample.kind != SampleKind::Branch || sample.depth >= inside->second + (enters ? 1 : 0)) return true;
      entry_depths_.erase(inside);
      if (sample.flags & kReturn) return true;
    }
    if (sample.kind != SampleKind::Branch || (sample.flags & (kCall | kTraceBegin)) == 0) return false;
    if (!functions_.matches_function(symbolizer.resolve(sample.task, sample.addr))) return false;
    entry_depths_[thread] = sample.depth;
    return true;
  }

 private:
  const CodeMatcher& functions_;
  std::map<std::pair<ThreadKey, u32>, u32> entry_depths_;  ///< by thread and life
};

/// Filters and prints batches on one thread at a time.
class Printer {
 public:
  Printer(const Plan& plan, Dlfilter* plugin, size_t budget)
      : plan_(plan), plugin_(plugin), code_(plan), head_(plan), gate_(plan.graph_functions) {
    const bool in_bulk = plugin == nullptr && plan.options.graph_functions.empty();
    if (in_bulk && RunPrinter::serves(plan)) runs_.emplace(plan, code_, head_, budget - budget / 4);
    if (in_bulk && CallPrinter::serves(plan)) calls_.emplace(plan, code_, head_, column_, budget - budget / 4);
    if (runs_ || calls_) budget /= 4;
    if (plan.is_json()) {
      json_.emplace(plan, code_, budget);
    } else {
      text_.emplace(plan, code_, head_, column_, budget);
    }
  }

  /// With a sink, `out` is emptied into it whenever it has grown.
  void print(TextBuffer& out, const Batch& batch, const TextSink* sink) {
    const auto drain = [&](size_t least) {
      if (sink == nullptr || out.size() < least) return;
      (*sink)(out.view());
      out.clear();
    };
    const auto on_sample = [&](const RawSample& sample) {
      drain(plugin_ != nullptr ? 1 : kPieceBytes);
      if (is_sample(sample) && !passes(batch, sample)) return;
      json_ ? json_->print(out, batch, sample) : text_->print(out, batch, sample);
    };
    size_t printed_ahead = 0;  // runs
    const auto on_run = [&](const BranchRun& run) {
      if (printed_ahead != 0) return static_cast<void>(--printed_ahead);
      if (!(runs_ || calls_) || awaits_origin()) return batch.expand(run, on_sample);
      if (plan_.filter.tests_task() && !plan_.filter.passes_task(run.layout->task())) return;
      for (const Edge* edge = run.begin; edge != run.end;) {
        const size_t count = std::min<size_t>(run.end - edge, kMostEdgesAtOnce);
        drain(kPieceBytes);
        if (runs_) {
          printed_ahead = runs_->print(out, batch, run, edge, count);
        } else {
          calls_->print(out, batch, run, edge, count);
        }
        edge += count;
      }
    };
    const auto on_listed = [&](const RawSample& sample) {
      if (text_ && &batch.samples.back() - &sample >= kLookAhead) text_->prefetch((&sample)[kLookAhead]);
      on_sample(sample);
    };
    batch.visit(on_listed, on_run);
  }

  HeadPrinter& head() { return head_; }
  IndentColumn& column() { return column_; }

  bool awaits_origin() const {
    return plan_.options.times == ScriptOptions::Times::Relative && head_.origin() == 0 &&
           plan_.all_fields.has(Field::Time);
  }

 private:
  bool passes(const Batch& batch, const RawSample& sample) {
    return plan_.style_of(sample) != nullptr && (plugin_ == nullptr || plugin_->keeps(batch, sample, true)) &&
           plan_.filter.passes(code_.symbolizer(), sample.task, sample.ip) &&
           gate_.passes(sample, code_.symbolizer()) && (plugin_ == nullptr || plugin_->keeps(batch, sample, false));
  }

  const Plan& plan_;
  Dlfilter* plugin_;
  CodeText code_;
  HeadPrinter head_;
  FunctionGate gate_;
  IndentColumn column_;
  std::optional<RunPrinter> runs_;
  std::optional<CallPrinter> calls_;
  std::optional<SamplePrinter> text_;
  std::optional<JsonPrinter> json_;
};

/// Prints batches on the workers or, if order matters or there is one thread, when they are committed.
class ScriptSink final : public BatchSink {
 public:
  ScriptSink(const Plan& plan, Dlfilter* plugin, const TextSink& sink) : plan_(plan), plugin_(plugin), sink_(sink) {}

  void prepare(unsigned workers, unsigned slots) override {
    may_be_parallel_ = workers > 1 && !needs_order(plan_);
    budget_ = may_be_parallel_ ? std::max(kCacheBytes / workers, kLeastCacheBytes) : kCacheBytes;
    workers_.resize(workers);
    slots_.resize(slots);
    in_order_ = std::make_unique<Printer>(plan_, plugin_, budget_);
    go_parallel_if_ready();
  }

  void process(const Batch& batch, unsigned worker, unsigned slot) override {
    Slot& own = slots_[slot];
    own.printed = parallel_.load(std::memory_order_acquire);
    if (!own.printed) return;
    std::unique_ptr<Printer>& printer = workers_[worker];
    if (!printer) {
      printer = std::make_unique<Printer>(plan_, nullptr, budget_);
      printer->head().set_origin(origin_);
    }
    own.text.clear();
    printer->column().begin_log(own.indents, indent_width_.load(std::memory_order_relaxed));
    printer->print(own.text, batch, nullptr);
    printer->column().end_log();
  }

  bool commit(const Batch& batch, unsigned slot) override {
    if (slots_[slot].printed) {
      const std::string_view rest = in_order_->column().repad(slots_[slot].text.view(), slots_[slot].indents, pending_);
      indent_width_.store(in_order_->column().width(), std::memory_order_relaxed);
      flush();
      if (!rest.empty()) sink_(rest);
    } else {
      in_order_->print(pending_, batch, &sink_);
      if (++unflushed_batches_ == kMostUnflushedBatches) flush();
      go_parallel_if_ready();
    }
    return true;
  }

  void flush() {
    if (pending_.size() != 0) sink_(pending_.view());
    pending_.clear();
    unflushed_batches_ = 0;
  }

 private:
  /// So that the few lines that pass a filter do not wait for the end of the run.
  static constexpr unsigned kMostUnflushedBatches = 16;

  struct alignas(64) Slot {
    TextBuffer text;
    IndentColumn::Log indents;
    bool printed = false;
  };

  void go_parallel_if_ready() {
    if (!may_be_parallel_ || parallel_.load(std::memory_order_relaxed) || in_order_->awaits_origin()) return;
    origin_ = in_order_->head().origin();
    parallel_.store(true, std::memory_order_release);
  }

  const Plan& plan_;
  Dlfilter* plugin_;
  const TextSink& sink_;
  size_t budget_ = 0;
  bool may_be_parallel_ = false;
  std::atomic<bool> parallel_ = false;
  std::atomic<u32> indent_width_ = 0;  ///< the latest, which is the workers' guess
  u64 origin_ = 0;                     ///< of relative times; fixed once `parallel_` is set
  std::vector<std::unique_ptr<Printer>> workers_;
  std::vector<Slot> slots_;
  std::unique_ptr<Printer> in_order_;
  TextBuffer pending_;
  unsigned unflushed_batches_ = 0;
};

SamplingOptions sample_options(const Plan& plan) {
  const ScriptOptions& options = plan.options;
  return {.decode = options.decode,
          .itrace = plan.itrace,
          .decode_trace = options.decode_trace,
          .ipc = plan.all_fields.has(Field::Ipc) || !options.dlfilter.empty(),
          .depths = plan.all_fields.has(Field::Callindent) || !options.graph_functions.empty(),
          .sideband_types = record_types(options.show),
          .last = options.last};
}

}  // namespace
}  // namespace ptdecode::script

void ptdecode::write_script(const Trace& trace, const ScriptOptions& options, const TextSink& sink) {
  using namespace script;
  const Plan plan(session_of(trace), options);
  const auto plugin = options.dlfilter.empty() ? nullptr : std::make_unique<Dlfilter>(plan);
  if (options.header) write_header(trace, sink);
  if (plan.is_json()) sink(JsonPrinter::kFirstLine);
  ScriptSink batches(plan, plugin.get(), sink);
  deliver_samples(plan.session, sample_options(plan), batches);
  batches.flush();
  if (plugin) plugin->finish();
}
