#include "tests/sim/settings.h"

#include <map>

#include "tests/sim/base.h"

namespace ptdecode::sim {
namespace {

void assign(Settings& s, const std::string& name, const std::string& value) {
  // clang-format off
#define SETTING(name) {#name, &Settings::name}
  static const std::map<std::string, std::string Settings::*> kTexts{
      SETTING(out), SETTING(symfs), SETTING(programs), SETTING(perf_differs), SETTING(kernel), SETTING(module),
      SETTING(guest)};
  static const std::map<std::string, std::vector<std::string> Settings::*> kLists{
      SETTING(run), SETTING(exec), SETTING(filter)};
  static const std::map<std::string, uint64_t Settings::*> kNumbers{
      SETTING(seed), SETTING(repeat), SETTING(counts_only), SETTING(raw), SETTING(per_thread), SETTING(system_wide),
      SETTING(unprivileged), SETTING(sched_switch), SETTING(watermark), SETTING(snapshot), SETTING(sample),
      SETTING(attach), SETTING(start_after), SETTING(pipe), SETTING(directory), SETTING(zstd), SETTING(damage),
      SETTING(tsc), SETTING(mtc), SETTING(mtc_period), SETTING(cyc), SETTING(cyc_thresh), SETTING(psb_period),
      SETTING(noretcomp), SETTING(pwr_evt), SETTING(ptw), SETTING(long_tnt), SETTING(wide_ips),
      SETTING(deferred_tips), SETTING(short_psb_ip), SETTING(bts_quirks), SETTING(retstack), SETTING(cycacc),
      SETTING(branch_broadcast), SETTING(hw_id), SETTING(etr_size), SETTING(sync_period), SETTING(overflow),
      SETTING(spe_period), SETTING(spe_version), SETTING(spe_contexts), SETTING(spe_branches), SETTING(spe_collisions),
      SETTING(lost), SETTING(cpus), SETTING(first_cpu), SETTING(cpu_step), SETTING(slowdown), SETTING(interrupt),
      SETTING(preempt), SETTING(migrate), SETTING(same_layout), SETTING(own_vdso), SETTING(kaslr), SETTING(kcore),
      SETTING(text_pokes), SETTING(guest_tsc_lag), SETTING(rounds)};
#undef SETTING
  // clang-format on
  static const std::map<std::string, Format> kFormats{
      {"pt", Format::Pt}, {"bts", Format::Bts}, {"etm4", Format::Etm4}, {"ete", Format::Ete}, {"spe", Format::Spe}};

  if (name == "format" && kFormats.contains(value)) {
    s.format = kFormats.at(value);
  } else if (kTexts.contains(name)) {
    s.*kTexts.at(name) = value;
  } else if (kLists.contains(name)) {
    (s.*kLists.at(name)).push_back(value);
  } else if (kNumbers.contains(name)) {
    s.*kNumbers.at(name) = std::stoull(value);
  } else {
    fail("unknown setting {}={}", name, value);
  }
}

void check(const Settings& s) {
  if (s.out.empty() || s.symfs.empty() || (s.run.empty() && s.guest.empty()))
    fail("out=, symfs= and run= are required");
  if (s.cpus == 0 || s.interrupt == 0 || s.watermark == 0) fail("cpus, interrupt and watermark cannot be 0");
  const bool spe = s.format == Format::Spe;
  if (spe && (s.snapshot || s.overflow || !s.spe_period))
    fail("SPE needs a period, and has no snapshot or overflow here");
  if (s.format != Format::Pt && (s.traces_kernel() || s.sample || (s.lost && !spe) || s.raw || !s.filter.empty())) {
    fail("kernel, sample, lost, raw and filter need format=pt");
  }
  if (s.format == Format::Bts && (s.snapshot || s.overflow)) fail("BTS has no snapshot or overflow here");
  if (s.coresight() && s.snapshot && (s.format == Format::Ete || !s.per_thread)) {
    fail("a CoreSight snapshot needs format=etm4 and per_thread");
  }
  if (s.etr_size % 16 != 0) fail("the ETR holds whole frames");
  if (s.counts_only && (s.overwrites() || s.etr_size)) fail("counts_only cannot tell what was overwritten");
  // Cpus are simulated a stretch at a time, so one could run code from before another's earlier poke.
  if (s.text_pokes && s.cpus != 1) fail("text_pokes needs cpus=1");
}

}  // namespace

Settings::Settings(int argc, char** argv) {
  for (const std::string argument : std::span(argv + 1, argc - 1)) {
    const size_t equals = argument.find('=');
    assign(*this, argument.substr(0, equals), equals == std::string::npos ? "1" : argument.substr(equals + 1));
  }
  if (format == Format::Bts) per_thread = 1;
  if (traces_kernel() && guest.empty()) system_wide = 1;
  if (coresight() && !system_wide) unprivileged = 1;
  if (coresight() && snapshot) etr_size = snapshot;
  if (start_after) attach = 1;
  if (kcore) directory = 1;
  if (!sync_period) sync_period = 2048 << psb_period;
  check(*this);
}

}  // namespace ptdecode::sim
