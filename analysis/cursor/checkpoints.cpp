#include "analysis/cursor/checkpoints.h"

#include <algorithm>
#include <utility>

namespace ptdecode {

Checkpoints::Checkpoints(Session& session, std::shared_ptr<const FlowWindow> window, const CursorTuning& tuning)
    : session_(session),
      tuning_(tuning),
      kept_{std::make_shared<Checkpoint>(Checkpoint{SavedTracker(std::move(window))})},
      distance_(tuning.distance) {}

std::shared_ptr<Checkpoints> Checkpoints::of(Session& session, const CursorTuning& tuning) {
  const auto make = [&] { return std::make_shared<Checkpoints>(session, nullptr, tuning); };
  return std::static_pointer_cast<Checkpoints>(session.checkpoints(make));
}

std::shared_ptr<const Checkpoint> Checkpoints::before(const Test& past, const DecodeOptions& decode) {
  if (std::shared_ptr<const Checkpoint> from = last(); !final_logs() && !past(from->logs)) {
    TracePass pass(*this, std::move(from), decode);
    while (!past(pass.logs()) && pass.advance()) continue;
  }
  const std::lock_guard lock(mutex_);
  return std::partition_point(kept_.begin() + 1, kept_.end(), [&](const auto& kept) { return !past(kept->logs); })[-1];
}

std::shared_ptr<const ThreadLogs> Checkpoints::finish(const DecodeOptions& decode) {
  before([](const ThreadLogs&) { return false; }, decode);
  return final_logs();
}

std::shared_ptr<const ThreadLogs> Checkpoints::final_logs() const {
  const std::lock_guard lock(mutex_);
  return final_logs_;
}

size_t Checkpoints::count() const {
  const std::lock_guard lock(mutex_);
  return kept_.size();
}

std::shared_ptr<const Checkpoint> Checkpoints::last() const {
  const std::lock_guard lock(mutex_);
  return kept_.back();
}

u64 Checkpoints::due() const {
  const std::lock_guard lock(mutex_);
  return kept_.back()->progress + distance_;
}

void Checkpoints::add(std::shared_ptr<const Checkpoint> checkpoint) {
  const std::lock_guard lock(mutex_);
  if (checkpoint->progress < kept_.back()->progress + distance_) return;  // another pass was quicker
  bytes_ += checkpoint->bytes();
  kept_.push_back(std::move(checkpoint));
  if (bytes_ <= tuning_.most_bytes) return;
  for (size_t index = 1; index < kept_.size(); index += 2) bytes_ -= std::exchange(kept_[index], nullptr)->bytes();
  std::erase(kept_, nullptr);
  distance_ *= 2;
}

void Checkpoints::end_with(const ThreadLogs& logs) {
  const std::lock_guard lock(mutex_);
  if (!final_logs_) final_logs_ = std::make_shared<ThreadLogs>(logs);
}

TracePass::TracePass(Checkpoints& checkpoints, std::shared_ptr<const Checkpoint> from, const DecodeOptions& decode,
                     StepObserver* observer)
    : checkpoints_(checkpoints),
      from_(std::move(from)),
      decode_{.jobs = decode.jobs, .cancel = decode.cancel, .progress = decode.progress},
      observer_(observer),
      logger_(checkpoints.session(), checkpoints.names_, from_->logs),
      tracker_(checkpoints.session(), checkpoints.names_, decode_, {},
               {.every_block = observer != nullptr, .chunk_bytes = checkpoints.tuning().chunk_bytes}),
      progress_(from_->progress) {
  std::vector<StackObserver*> observers{&logger_};
  if (observer != nullptr) observers.push_back(observer);
  from_->tracker.resume(tracker_, std::move(observers));
}

bool TracePass::advance() {
  const Step* const step = ended_ ? nullptr : tracker_.advance();
  if (step == nullptr) {
    if (!std::exchange(ended_, true) && !is_cancelled(decode_)) checkpoints_.end_with(logs());
    return false;
  }
  if (step->kind == Step::Kind::Record) return true;
  const Stack* const stack = tracker_.stack_of(*step);
  logger_.took(*step, stack);
  if (observer_ != nullptr) observer_->took(*step, stack);

  progress_ += 1 + (step->kind == Step::Kind::Edges ? step->stretch.end - step->stretch.begin : 0);
  if (progress_ >= due_ && progress_ >= (due_ = checkpoints_.due())) {
    checkpoints_.add(std::make_shared<Checkpoint>(Checkpoint{SavedTracker(tracker_), logs(), progress_}));
  }
  return true;
}

}  // namespace ptdecode
