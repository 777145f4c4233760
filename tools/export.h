// The formats of `export`. To add a family of them, add a file to this folder:
//
//   class Pictures final : public Exporter {
//     void declare(FormatOptions& options) override { options.of({"svg"}).value("--width", "N", width_, "Help"); }
//     int run(const ExportRequest& request) override { const Trace trace = request.input.open(); ...; return 0; }
//     unsigned width_ = 0;
//   };
//   const ExportFamily kPictures({"png", "svg"}, make_exporter<Pictures>);
#pragma once

#include <deque>

#include "ptdecode/text.h"
#include "tools/shared_options.h"

namespace ptdecode::tools {

/// What the options that all formats have say.
struct ExportRequest {
  InputOptions input;
  DecodeChoice decode;
  bool filtered = false;  ///< whether `decode` chooses only a part of the trace
  bool inlines = false;   ///< --inline, which several families have
  std::string format;
  std::string output;                    ///< "-" for standard output
  std::vector<std::string> input_files;  ///< which no output may replace

  /// Gives `writer` a sink to the output, which appears under its name only if `writer` returns.
  void write(const std::function<void(const TextSink&)>& writer) const;
};

/// The options that only some formats have. To give one with another format is an error.
class FormatOptions {
 public:
  struct Group {
    std::vector<std::string> formats;
    Options options;
  };

  /// Where to declare the options of `formats`. The help names the formats. Each option is declared once.
  Options& of(std::vector<std::string> formats) { return groups_.emplace_back(Group{std::move(formats)}).options; }

  const std::deque<Group>& groups() const { return groups_; }

 private:
  std::deque<Group> groups_;
};

class Exporter {
 public:
  virtual ~Exporter() = default;

  virtual void declare(FormatOptions& options) = 0;

  /// As Command::run. The request's format is one of the family's.
  virtual int run(const ExportRequest& request) = 0;
};

template <class T>
std::unique_ptr<Exporter> make_exporter() {
  return std::make_unique<T>();
}

/// A constant of this type adds formats to `export`.
struct ExportFamily {
  using Factory = std::unique_ptr<Exporter> (*)();

  ExportFamily(std::vector<std::string> formats, Factory make);

  std::vector<std::string> formats;
  Factory make;
};

}  // namespace ptdecode::tools
