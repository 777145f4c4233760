/* Prints the thread and the callee of every call, through the C interface. */
#include <ptdecode/c_api.h>
#include <stdio.h>

/* Names come from the recording, so they must not reach a terminal as they are. */
static void print_name(FILE* to, const char* name) {
  for (; *name != '\0'; ++name) fputc(*name >= ' ' && *name <= '~' ? *name : '?', to);
  fputc('\n', to);
}

static int print_calls(const ptdecode_trace* trace, ptdecode_samples* samples, ptdecode_error* error) {
  const ptdecode_sample* batch = NULL;
  ptrdiff_t count = 0;
  while ((count = ptdecode_samples_next(samples, &batch, error)) > 0) {
    for (const ptdecode_sample* sample = batch; sample != batch + count; ++sample) {
      ptdecode_location callee;
      if ((sample->flags & PTDECODE_FLAG_CALL) == 0) continue;
      if (ptdecode_locate(trace, sample->space, sample->target, &callee, error) != 0) return -1;
      printf("%d ", sample->tid);
      print_name(stdout, callee.symbol);
    }
  }
  return (int)count;
}

int main(int argc, char** argv) {
  ptdecode_error error = {"usage: print_calls FILE SYMFS"};
  const ptdecode_open_options options = {.size = sizeof options, .symfs = argc == 3 ? argv[2] : NULL};
  ptdecode_trace* trace = argc == 3 ? ptdecode_open(argv[1], &options, &error) : NULL;
  ptdecode_samples* samples = trace != NULL ? ptdecode_samples_new(trace, "c", NULL, &error) : NULL;
  const int failed = samples == NULL || print_calls(trace, samples, &error) != 0;
  if (failed) print_name(stderr, error.message);
  ptdecode_samples_free(samples);
  ptdecode_close(trace);
  return failed;
}
