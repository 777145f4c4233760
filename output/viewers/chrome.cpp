// Chrome's trace event format.
#include <fmt/core.h>

#include <utility>

#include "output/text/escape.h"
#include "output/viewers/writers.h"

namespace ptdecode::viewers {
namespace {

class ChromeEncoder final : public TimelineEncoder {
 public:
  ChromeEncoder(const FunctionNames& functions, std::string& out) : functions_(functions), out_(out) {
    out_ += R"({"displayTimeUnit":"ns","traceEvents":[)";
  }

  void describe(const Track& track) override {
    add('M', track, 0, R"(,"name":"thread_name","args":{"name":)" + json_string(track.name) + "}");
  }

  void begin(const Track& track, u64 time, FunctionId function) override {
    while (names_.size() <= function) names_.push_back(R"(,"name":)" + json_string(functions_[names_.size()].name));
    add('B', track, time, names_[function]);
  }

  void end(const Track& track, u64 time) override { add('E', track, time, ""); }

  void instant(const Track& track, u64 time, const char* name) override {
    add('i', track, time, R"(,"s":"t","name":)" + json_string(name));
  }

  /// The format has counters only for a process, so each names its thread.
  void set(const Track& track, u64 time, ThreadCounter counter, double value) override {
    add('C', track, time,
        fmt::format(R"(,"name":"{}","args":{{"of thread {}":{:g}}})",
                    kThreadCounterNames.at(static_cast<size_t>(counter)), track.tid, value));
  }

  void finish() override { out_ += "\n]}\n"; }

 private:
  void add(char phase, const Track& track, u64 time, std::string_view more) {
    fmt::format_to(std::back_inserter(out_), R"({}{{"ph":"{}","pid":{},"tid":{},"ts":{}.{:03}{}}})",
                   std::exchange(separator_, ",\n"), phase, track.pid, track.tid, time / 1000, time % 1000, more);
  }

  const FunctionNames& functions_;
  std::string& out_;
  std::vector<std::string> names_;
  const char* separator_ = "\n";
};

}  // namespace

std::unique_ptr<TimelineEncoder> make_chrome_encoder(const FunctionNames& functions, std::string& out) {
  return std::make_unique<ChromeEncoder>(functions, out);
}

}  // namespace ptdecode::viewers
