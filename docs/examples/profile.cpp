// Prints what `ptdecode report --itrace=i1000i` does.
#include <ptdecode/report.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: profile FILE SYMFS");
  const auto trace = ptdecode::Trace::open(argv[1], {.symfs = argv[2]});
  ptdecode::write_report(trace, {.itrace = "i1000i"}, [](std::string_view text) { std::cout << text; });
  return 0;
} catch (const std::exception& error) {
  std::cerr << ptdecode::printable(error.what()) << '\n';
  return 1;
}
