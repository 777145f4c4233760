// A function's source and disassembly, with exactly how often each instruction, branch and loop ran.
//
//   const Annotation annotation = annotate(Trace::open("perf.data"), {.function = "parse"});
//   write_annotation(annotation, {}, sink);
//
// Of Arm SPE, it has the sampled operations instead: `instructions` and `taken` count samples, and there are no loops.
//
// Addresses are those of the binary's own headers, wherever it was loaded. All functions are thread-safe.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ptdecode/filter.h"
#include "ptdecode/operation_figures.h"
#include "ptdecode/text.h"
#include "ptdecode/trace.h"

namespace ptdecode {

struct AnnotateOptions {
  DecodeOptions decode{};
  Filter filter{};

  /// A name, with or without its scopes, or a glob. A place, or the name of an inlined function, stands for the
  /// functions that hold it. If it is empty, the hottest functions are chosen.
  std::string function{};
  std::size_t top = 0;  ///< the most functions to list; 0 for all that `function` names, or for three without it

  bool loops = true;  ///< count the trips of loops, for which the trace is decoded a second time

  /// Folders in which to look for source files first, by ever shorter ends of their paths.
  std::vector<std::string> sources{};
};

/// The code of a function, whether it ran or not. As in `measure_calls`, a function includes its overloads and its
/// `.cold` part; those of which nothing ran are left out.
struct Listing {
  /// A line of the function, or of one inlined copy of another.
  struct Line {
    std::string function;
    std::string file;
    unsigned number = 0;                  ///< 0 for code that the compiler gave no line
    std::optional<std::size_t> caller{};  ///< in `lines`: where this copy is inlined
    std::optional<std::string> text{};    ///< if the source file was found
  };

  struct Instruction {
    /// `Far` is a system call, a trap or a return from one.
    enum class Kind : std::uint8_t { Other, Conditional, Jump, Call, Return, IndirectJump, IndirectCall, Far };

    std::uint64_t address = 0;
    unsigned size = 0;
    Kind kind = Kind::Other;
    std::string text{};
    std::string callee{};               ///< of a direct call, or of a direct jump to another function
    std::optional<std::size_t> line{};  ///< in `lines`: the innermost
  };

  std::string function;
  std::string binary;                       ///< as `script` prints it
  std::vector<Instruction> instructions{};  ///< by address; code that was patched has one for each version
  std::vector<Line> lines{};                ///< by file and number, each followed by those that are inlined at it
};

/// What some code cost itself, without the functions that it called. `instructions` is exact. The time and the cycles
/// between two readings of the trace's clock are spread evenly over the instructions between them.
struct CodeCost {
  std::uint64_t instructions = 0;
  double time = 0;  ///< in nanoseconds
  double cycles = 0;

  CodeCost& operator+=(const CodeCost& other) {
    return *this = {instructions + other.instructions, time + other.time, cycles + other.cycles};
  }
};

struct AnnotatedFunction {
  /// Where an indirect jump or call went.
  struct Target {
    std::string function;  ///< empty if there is none
    std::string binary;    ///< empty if nothing is mapped there
    std::uint64_t address = 0;
    std::uint64_t offset = 0;  ///< from the start of the function
    std::uint64_t count = 0;
  };

  struct Instruction {
    CodeCost cost{};
    std::uint64_t taken = 0;

    /// The most frequent first. They add up to `taken`, but for the times that the trace broke off at the branch.
    std::vector<Target> targets{};
    std::optional<std::size_t> loop{};  ///< in `loops`: the innermost that it is part of
    OperationFigures operations{};
  };

  struct Line {
    CodeCost cost{};
    CodeCost with_inlined{};
    std::uint64_t runs = 0;         ///< of the most frequent of its own instructions
    OperationFigures operations{};  ///< with those of inlined code
  };

  /// A cache line of one process, with the function's sampled loads and stores on it.
  struct DataLine {
    std::int32_t pid = 0;
    std::uint64_t address = 0;
    OperationFigures operations{};
  };

  /// A cycle in the code that ran, with one way in: its head. A trip is one run of the head, and a visit lasts from
  /// entering the loop to leaving it.
  struct Loop {
    struct Visits {
      std::uint64_t trips = 0;  ///< of each
      std::uint64_t count = 0;
    };

    std::size_t head = 0;  ///< in `instructions`
    unsigned depth = 1;    ///< 1 if no other loop is around it
    std::uint64_t trips = 0;

    /// Those that were seen from start to end, by rising `trips`. A gap in the trace, a filter or a switch of
    /// coroutines hides the rest, as does an exception that leaves the loop.
    std::vector<Visits> visits{};
  };

  Listing listing;
  CodeCost cost{};
  std::vector<Instruction> instructions{};  ///< one for each of the listing's
  std::vector<Line> lines{};                ///< likewise
  std::vector<Loop> loops{};                ///< by the address of the head
  OperationFigures operations{};
  std::vector<DataLine> data{};  ///< the 16 with the most latency in all
};

struct Annotation {
  bool timed = false;
  bool has_cycles = false;                     ///< the trace counts them
  CodeCost cost{};                             ///< of all that passes the filters
  std::vector<AnnotatedFunction> functions{};  ///< by falling time, or instructions without it; if sampled, by latency
  bool sampled = false;  ///< the recording has sampled operations, and only then are there any OperationFigures
  OperationFigures operations{};
};

/// Throws CannotAnswer if the recording has neither every branch nor sampled operations, or if `options` names code
/// that never ran, and std::runtime_error if it is cancelled.
PTDECODE_API Annotation annotate(const Trace& trace, const AnnotateOptions& options = {});

struct AnnotationLayout {
  enum class Format { Text, Json };

  Format format = Format::Text;
  bool all = false;  ///< text shows long stretches that never ran too, and every target of a branch
  bool colour = false;
};

PTDECODE_API void write_annotation(const Annotation& annotation, const AnnotationLayout& layout, const TextSink& sink);

}  // namespace ptdecode
