// A PMU that calls itself intel_pt and treats its AUX ring as that driver does, but whose trace a program writes.
#include "trace_pmu.h"

#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

TRACED_LOOP(module_loop);

struct ring {
  void** pages;
  unsigned long size;
  bool overwrites;
};

// Interrupts are off while it is used.
struct unit {
  struct perf_event* event;
  struct perf_output_handle handle;
  struct ring* ring;  // null while the trace is off
  unsigned long written;
};

static DEFINE_PER_CPU(struct unit, units);
static struct pmu pmu;

static void begin_output(struct unit* unit) {
  unit->ring = perf_aux_output_begin(&unit->handle, unit->event);
  unit->written = 0;
}

static void end_output(struct unit* unit) {
  if (!unit->ring) return;
  if (unit->ring->overwrites) {  // the head is then only an offset, and the whole ring counts as new
    unit->handle.head = (unit->handle.head + unit->written) % unit->ring->size;
    unit->written = unit->ring->size;
  }
  perf_aux_output_end(&unit->handle, unit->written);
  unit->ring = NULL;
}

static unsigned long room_of(const struct unit* unit) {
  if (!unit->ring) return 0;
  return unit->ring->overwrites ? unit->ring->size : unit->handle.size - unit->written;
}

static bool put_trace(struct unit* unit, const char* bytes, size_t size) {
  size_t i;
  if (!unit->ring) return false;
  if (size > room_of(unit)) {  // the kernel then disables the event, until the recorder enables it again
    perf_aux_output_flag(&unit->handle, PERF_AUX_FLAG_TRUNCATED);
    end_output(unit);
    return false;
  }
  for (i = 0; i < size; i++) {
    const unsigned long at = (unit->handle.head + unit->written++) % unit->ring->size;
    ((char*)unit->ring->pages[at / PAGE_SIZE])[at % PAGE_SIZE] = bytes[i];
  }
  if (!unit->ring->overwrites &&
      unit->handle.head + unit->written >= unit->handle.wakeup) {  // hardware interrupts here
    end_output(unit);
    begin_output(unit);
  }
  return true;
}

static ssize_t write_trace(struct file* file, const char __user* from, size_t size, loff_t* position) {
  char* bytes = memdup_user(from, size);
  bool taken;
  if (IS_ERR(bytes)) return PTR_ERR(bytes);
  local_irq_disable();
  taken = put_trace(this_cpu_ptr(&units), bytes, size);
  local_irq_enable();
  kfree(bytes);
  return taken ? size : 0;
}

static ssize_t read_state(struct file* file, char __user* to, size_t size, loff_t* position) {
  struct trace_pmu_state state = {.kernel_loop = (unsigned long)module_loop};
  struct unit* unit;
  local_irq_disable();
  unit = this_cpu_ptr(&units);
  if (unit->ring) {
    state.filter_start = unit->event->addr_filter_ranges[0].start;
    state.filter_size = unit->event->addr_filter_ranges[0].size;
  }
  state.room = room_of(unit);
  if (unit->ring && !unit->ring->overwrites && state.room < unit->ring->size / 2) {  // see how far the reader has got
    end_output(unit);
    begin_output(unit);
  }
  local_irq_enable();
  return copy_to_user(to, &state, sizeof state) ? -EFAULT : sizeof state;
}

static int init_event(struct perf_event* event) { return event->attr.type == pmu.type ? 0 : -ENOENT; }

static void start_event(struct perf_event* event, int flags) {
  begin_output(this_cpu_ptr(&units));
  event->attach_state |= PERF_ATTACH_ITRACE;  // ITRACE_START has been sent
}

static void stop_event(struct perf_event* event, int flags) { end_output(this_cpu_ptr(&units)); }

static int add_event(struct perf_event* event, int flags) {
  this_cpu_ptr(&units)->event = event;
  if (flags & PERF_EF_START) start_event(event, 0);
  return 0;
}

static void* make_ring(struct perf_event* event, void** pages, int count, bool overwrites) {
  const struct ring ring = {pages, count * PAGE_SIZE, overwrites};
  return kmemdup(&ring, sizeof ring, GFP_KERNEL);
}

static void free_ring(void* ring) { kfree(ring); }
static void ignore_event(struct perf_event* event) {}
static int accept_filters(struct list_head* filters) { return 0; }

#define SYSFS_TEXT(name, text) \
  (&((struct perf_pmu_events_attr[]){{__ATTR(name, 0444, show_text, NULL), 0, text}})[0].attr.attr)

static ssize_t show_text(struct device* device, struct device_attribute* attr, char* page) {
  return sysfs_emit(page, "%s\n", container_of(attr, struct perf_pmu_events_attr, attr)->event_str);
}

static struct attribute* terms[] = {SYSFS_TEXT(pt, "config:0"),
                                    SYSFS_TEXT(cyc, "config:1"),
                                    SYSFS_TEXT(mtc, "config:9"),
                                    SYSFS_TEXT(tsc, "config:10"),
                                    SYSFS_TEXT(noretcomp, "config:11"),
                                    SYSFS_TEXT(branch, "config:13"),
                                    SYSFS_TEXT(mtc_period, "config:14-17"),
                                    SYSFS_TEXT(psb_period, "config:24-27"),
                                    NULL};
static struct attribute* capabilities[] = {
    SYSFS_TEXT(mtc, "1"),          SYSFS_TEXT(mtc_periods, "249"),         SYSFS_TEXT(psb_cyc, "1"),
    SYSFS_TEXT(psb_periods, "3f"), SYSFS_TEXT(topa_multiple_entries, "1"), NULL};
// QEMU's CPUID, where perf looks, has no ratio either.
static struct attribute* clocks[] = {SYSFS_TEXT(max_nonturbo_ratio, "20"), SYSFS_TEXT(tsc_art_ratio, "0:0"), NULL};
static const struct attribute_group* folders[] = {&(struct attribute_group){.name = "format", .attrs = terms},
                                                  &(struct attribute_group){.name = "caps", .attrs = capabilities},
                                                  &(struct attribute_group){.attrs = clocks}, NULL};

static struct pmu pmu = {
    .capabilities = PERF_PMU_CAP_EXCLUSIVE | PERF_PMU_CAP_ITRACE,
    .task_ctx_nr = perf_sw_context,
    .attr_groups = folders,
    .event_init = init_event,
    .add = add_event,
    .del = stop_event,
    .start = start_event,
    .stop = stop_event,
    .read = ignore_event,
    .setup_aux = make_ring,
    .free_aux = free_ring,
    .nr_addr_filters = 2,
    .addr_filters_validate = accept_filters,
    .addr_filters_sync = ignore_event,
};

static const struct file_operations operations = {.read = read_state, .write = write_trace};
static struct miscdevice device = {.minor = MISC_DYNAMIC_MINOR, .name = "trace_pmu", .fops = &operations, .mode = 0666};

static int __init load(void) { return perf_pmu_register(&pmu, "intel_pt", -1) ?: misc_register(&device); }

module_init(load);
MODULE_LICENSE("Dual MIT/GPL");  // the kernel gives its AUX functions only to modules that allow the GPL
