// Prints how many instructions a trace ran.
#include <ptdecode/flow.h>
#include <ptdecode/text.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: count_instructions FILE SYMFS");
  const auto trace = ptdecode::Trace::open(argv[1], {.symfs = argv[2]});
  std::uint64_t instructions = 0;
  for (const ptdecode::BlockRun& run : ptdecode::ControlFlow(trace)) instructions += run.instructions;
  std::cout << instructions << '\n';
  for (const std::string& line : trace.warnings()) std::cerr << ptdecode::printable(line) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << ptdecode::printable(error.what()) << '\n';
  return 1;
}
