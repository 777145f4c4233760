// ptdecode._core, the private half of the Python package. It takes bytes for names and paths, and never holds the GIL
// while it decodes. It uses the buffer protocol rather than NumPy's C interface, so it works with any NumPy.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>

#include "bindings/python/call_readers.h"
#include "bindings/python/raw_decoder.h"
#include "bindings/python/sample_reader.h"
#include "output/output_file.h"
#include "ptdecode/calls.h"
#include "ptdecode/check.h"
#include "ptdecode/counts.h"
#include "ptdecode/report.h"
#include "ptdecode/stack_profile.h"

namespace ptdecode::python {
namespace {

using Names = std::vector<std::string>;
using Unlocked = py::call_guard<py::gil_scoped_release>;

/// What to decode.
struct Choice {
  DecodeOptions decode;
  Filter filter;
};

/// A progress function that lets Ctrl-C through. Waiting for the GIL can take milliseconds, so it seldom does.
auto signal_checker() {
  using Clock = std::chrono::steady_clock;
  return [checked = Clock::now()](std::uint64_t /*done*/, std::uint64_t /*total*/) mutable {
    if (Clock::now() - checked < std::chrono::milliseconds(100)) return;
    const py::gil_scoped_acquire lock;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    checked = Clock::now();
  };
}

Choice make_choice(unsigned jobs, std::vector<int> cpus,
                   const std::vector<std::pair<std::uint64_t, std::uint64_t>>& times, std::vector<int> pids,
                   std::vector<int> tids, Names comms, Names dsos, Names symbols) {
  Choice choice{{.jobs = jobs, .cpus = std::move(cpus), .progress = signal_checker()},
                {std::move(pids), std::move(tids), std::move(comms), std::move(dsos), std::move(symbols)}};
  for (const auto& [first, last] : times) choice.decode.times.push_back({first, last});
  return choice;
}

/// What `write` passes to its sink.
template <class Write>
py::bytes collected(const Write& write) {
  std::string all;
  {
    const py::gil_scoped_release unlock;
    write([&](std::string_view piece) { all += piece; });
  }
  return all;
}

py::tuple locate(const Trace& trace, std::uint64_t space, std::uint64_t address) {
  const CodeLocation found = unlocked([&] { return trace.locate(AddressSpace{space}, address); });
  return py::make_tuple(name(found.binary), found.link_address, name(found.symbol), found.symbol_offset);
}

py::list lines(const Trace& trace, std::uint64_t space, std::uint64_t address) {
  py::list rows;
  for (const SourceLocation& found : unlocked([&] { return trace.lines(AddressSpace{space}, address); })) {
    rows.append(py::make_tuple(name(found.file), found.line, name(found.function)));
  }
  return rows;
}

py::list names(const Names& all) {
  py::list list;
  for (const std::string& each : all) list.append(name(each));
  return list;
}

py::list troubles(const Trace& trace) {
  py::list rows;
  for (const Trouble& each : trace.troubles()) {
    rows.append(py::make_tuple(static_cast<int>(each.kind), each.is_loss(), name(each.cause), name(each.remedy),
                               name(each.binary), name(each.place)));
  }
  return rows;
}

py::bytes report(const Trace& trace, const Choice& choice, std::optional<std::string> itrace, Names sort,
                 bool operations) {
  const ReportOptions options{.decode = choice.decode,
                              .filter = choice.filter,
                              .itrace = std::move(itrace),
                              .layout = {.format = ReportLayout::Format::Json, .sort = std::move(sort)},
                              .operations = operations};
  return collected([&](const TextSink& sink) { write_report(trace, options, sink); });
}

py::bytes calls(const Trace& trace, const Choice& choice, bool inlines) {
  return collected([&](const TextSink& sink) {
    write_calls(measure_calls(trace, {.decode = choice.decode, .filter = choice.filter, .inlines = inlines}),
                CallFormat::Json, false, sink);
  });
}

py::bytes folded(const Trace& trace, const Choice& choice, bool by_time, bool inlines) {
  const StackOptions options{.decode = choice.decode,
                             .filter = choice.filter,
                             .weight = by_time ? StackWeight::Time : StackWeight::Instructions,
                             .inlines = inlines};
  return collected([&](const TextSink& sink) { write_stacks(trace, options, sink); });
}

py::bytes checked(const Trace& trace, unsigned jobs, bool verify) {
  return collected([&](const TextSink& sink) {
    write_check_json(check(trace, {jobs, verify, signal_checker()}), sink);
  });
}

void define_trace(py::module_& module) {
  py::class_<Choice>(module, "Choice").def(py::init(&make_choice));
  py::class_<Trace>(module, "Trace")
      .def(py::init([](const std::string& path, std::string symfs, Names binaries, std::string cache,
                       std::string vmlinux, std::string kallsyms,
                       const std::tuple<std::string, std::string, std::string, bool>& guests) {
        const OpenOptions options{std::move(symfs),
                                  std::move(binaries),
                                  std::move(cache),
                                  std::move(vmlinux),
                                  std::move(kallsyms),
                                  {},
                                  {std::get<0>(guests), std::get<1>(guests), std::get<2>(guests), std::get<3>(guests)}};
        return unlocked([&] { return Trace::open(path, options); });
      }))
      .def("warnings", [](const Trace& trace) { return names(trace.warnings()); })
      .def("troubles", troubles)
      .def("locate", locate)
      .def("lines", lines)
      .def("report", report)
      .def("calls", calls)
      .def("call_columns",
           [](const Trace& trace, const Choice& choice, bool inlines) {
             return call_columns(trace, {choice.decode, choice.filter, inlines});
           })
      .def("folded", folded)
      .def("check", checked);
  py::class_<SampleReader>(module, "SampleReader")
      .def(py::init([](const Trace& trace, const Choice& choice, std::optional<std::string> itrace) {
        return unlocked([&] { return SampleReader(trace, {std::move(itrace), choice.decode, choice.filter}); });
      }))
      .def("rows", &SampleReader::rows)
      .def("fill", &SampleReader::fill);
  py::class_<CallEventReader>(module, "CallEventReader")
      .def(py::init([](const Trace& trace, const Choice& choice, bool inlines) {
        return unlocked([&] { return CallEventReader(trace, {choice.decode, choice.filter, inlines}); });
      }))
      .def("rows", &CallEventReader::rows);
}

py::list binaries(const Counts& counts) {
  py::list all;
  for (const BinaryCounts& binary : counts.binaries()) {
    py::list ranges;
    py::list branches;
    for (const RangeCount& range : binary.ranges)
      ranges.append(py::make_tuple(range.first, range.last, range.thumb, range.count));
    for (const BranchCount& branch : binary.branches) {
      branches.append(py::make_tuple(branch.from, branch.to, static_cast<int>(branch.kind), branch.count));
    }
    all.append(py::make_tuple(name(binary.build_id), names(binary.paths), ranges, branches));
  }
  return all;
}

void write_counts(const Counts& counts, const std::string& format, const std::string& binary, const std::string& path) {
  const auto write = format == "bolt"      ? write_bolt
                     : format == "llvm"    ? write_llvm
                     : format == "autofdo" ? write_autofdo
                                           : nullptr;
  if (write == nullptr && format != "counts") throw py::value_error("there is no format '" + format + "'");
  OutputFile file(path);
  const TextSink sink = [&](std::string_view bytes) { file.write(bytes); };
  write != nullptr ? write(counts, binary, sink) : counts.save(sink);
  file.commit();
}

void write_profile(const StackProfile& profile, const std::string& format, bool by_time, const TextSink& sink) {
  if (format == "stacks") return profile.save(sink);
  if (format == "calls") return write_calls(measure_calls(profile), CallFormat::Json, false, sink);
  if (format != "folded" && format != "pprof") throw py::value_error("there is no format '" + format + "'");
  const StackOptions options{.format = format == "pprof" ? StackFormat::Pprof : StackFormat::Folded,
                             .weight = by_time ? StackWeight::Time : StackWeight::Instructions};
  write_stacks(profile, options, sink);
}

void define_stack_profile(py::module_& module) {
  const auto of = [](const Trace& trace, const Choice& choice, bool inlines) {
    return StackProfile(trace, {choice.decode, choice.filter, inlines});
  };
  const auto text = [](const StackProfile& profile, const std::string& format, bool by_time) {
    return collected([&](const TextSink& sink) { write_profile(profile, format, by_time, sink); });
  };
  const auto write = [](const StackProfile& profile, const std::string& format, bool by_time, const std::string& path) {
    OutputFile file(path);
    write_profile(profile, format, by_time, [&](std::string_view bytes) { file.write(bytes); });
    file.commit();
  };
  const auto from_bytes = [](const std::string& saved) { return StackProfile::from_bytes(saved); };
  py::class_<StackProfile>(module, "StackProfile")
      .def(py::init())
      .def_static("of", of, Unlocked())
      .def_static("load", py::overload_cast<const std::string&>(&StackProfile::load), Unlocked())
      .def_static("from_bytes", from_bytes, Unlocked())
      .def("merge", &StackProfile::merge, Unlocked())
      .def("recordings", &StackProfile::recordings)
      .def("text", text)
      .def("write", write, Unlocked());
}

void define_counts(py::module_& module) {
  py::class_<Counts>(module, "Counts")
      .def(py::init())
      .def_static(
          "of", [](const Trace& trace, const Choice& choice) { return Counts(trace, choice.decode, choice.filter); },
          Unlocked())
      .def_static("load", py::overload_cast<const std::string&>(&Counts::load), Unlocked())
      .def_static(
          "from_bytes", [](const std::string& saved) { return Counts::from_bytes(saved); }, Unlocked())
      .def("to_bytes", [](const Counts& counts) { return collected([&](const TextSink& sink) { counts.save(sink); }); })
      .def("merge", &Counts::merge, Unlocked())
      .def("recordings", &Counts::recordings)
      .def("binaries", binaries)
      .def("write", write_counts, Unlocked());
}

/// Adds a subclass of `base` to the module, and raises it for each `Thrown`. Later ones are tried first.
template <class Thrown>
PyObject* define_error(py::module_& module, const std::string& type_name, PyObject* base) {
  static PyObject* const error = PyErr_NewException(("ptdecode." + type_name).c_str(), base, nullptr);
  module.attr(type_name.c_str()) = py::handle(error);
  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const py::builtin_exception&) {
      throw;
    } catch (const Thrown& failure) {
      PyErr_SetObject(error, name(failure.what()).ptr());
    }
  });
  return error;
}

void define_errors(py::module_& module) {
  PyObject* const base = define_error<std::runtime_error>(module, "Error", PyExc_RuntimeError);
  define_error<BadInput>(module, "BadInput", base);
  define_error<BadOption>(module, "BadOption", base);
  define_error<CannotAnswer>(module, "CannotAnswer", base);
  define_error<LimitExceeded>(module, "LimitExceeded", base);
  define_error<Unsupported>(module, "Unsupported", base);
}

}  // namespace
}  // namespace ptdecode::python

PYBIND11_MODULE(_core, module) {
  module.attr("version") = PTDECODE_VERSION;
  ptdecode::python::define_errors(module);
  ptdecode::python::define_trace(module);
  ptdecode::python::define_raw_decoder(module);
  ptdecode::python::define_counts(module);
  ptdecode::python::define_stack_profile(module);
}
