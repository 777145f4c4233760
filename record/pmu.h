// A performance monitoring unit, as its folder in sysfs describes it.
#pragma once

#include <linux/perf_event.h>

#include "record/host.h"

namespace ptdecode::recorder {

inline constexpr char kPmuFolder[] = "/sys/bus/event_source/devices";

/// A setting, such as `mtc_period=3`.
struct Term {
  std::string name;
  u64 value = 1;
};

class Pmu {
 public:
  Pmu(Host host, std::string name) : host_(std::move(host)), name_(std::move(name)) {}

  const Host& host() const { return host_; }
  const std::string& name() const { return name_; }

  /// These read a file of the unit's folder, as Host does.
  std::string text(const std::string& file) const { return host_.text(path(file)); }
  std::optional<i64> number(const std::string& file, int base = 0) const { return host_.number(path(file), base); }

  u32 type() const { return number("type").value_or(0); }

  /// The bits of its config word that a term takes. 0 if there is no such term, or if the word is newer than this
  /// program's perf_event_attr.
  u64 bits_of(const std::string& term) const { return field_of(term).bits; }

  /// Throws BadOption if there is no such term, or the value does not fit.
  void set(perf_event_attr& attr, const Term& term) const;

  /// 0 if there is no such term.
  u64 get(const perf_event_attr& attr, const std::string& term) const;

 private:
  struct Field {
    size_t word = 0;  ///< its offset in an attr
    u64 bits = 0;
  };

  std::string path(const std::string& file) const { return std::string(kPmuFolder) + "/" + name_ + "/" + file; }
  Field field_of(const std::string& term) const;

  Host host_;
  std::string name_;
};

}  // namespace ptdecode::recorder
