/* The start of the program in one file. The rest of that file is a zip archive, which cmake/carry.py appends:
 *
 *   lib/NAME      a library, not compressed; command.so is ptdecode itself
 *   needs/NAME    the carried libraries that it links to, each followed by a newline
 *
 * They are loaded from memory into this process, so nothing is left on disk, and a program that is recorded inherits
 * neither a variable nor a descriptor. Static linking is no way: Debian has Zydis, libipt and fmt only as shared
 * libraries. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The sizes of zip's records without their names, and the offsets of their fields. */
enum { kEndSize = 22, kEndCount = 10, kEndDirectory = 16 };
enum { kEntrySize = 46, kEntryBytes = 20, kEntryName = 28, kEntryExtra = 30, kEntryComment = 32, kEntryHeader = 42 };
enum { kHeaderSize = 30, kHeaderName = 26, kHeaderExtra = 28 };

typedef struct {
  const char* data;
  size_t size;
} Span;

static Span own_file;

static _Noreturn void fail(const char* what, const char* cause) {
  fprintf(stderr, "ptdecode: cannot load %s: %s\n", what, cause);
  _exit(2);
}

static _Noreturn void fail_as_damaged(void) { fail("its libraries", "this file was cut short, stripped or damaged"); }

static const char* bytes_at(size_t offset, size_t size) {
  if (offset > own_file.size || size > own_file.size - offset) fail_as_damaged();
  return own_file.data + offset;
}

static size_t number_at(size_t offset, size_t size) {
  size_t number = 0;
  memcpy(&number, bytes_at(offset, size), size);
  return number;
}

static void map_own_file(void) {
  const int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
  struct stat status;
  if (file < 0 || fstat(file, &status) != 0) fail("/proc/self/exe", strerror(errno));
  own_file = (Span){mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0), status.st_size};
  if (own_file.data == MAP_FAILED) fail("/proc/self/exe", strerror(errno));
  close(file);
  if (memcmp(bytes_at(own_file.size - kEndSize, 4), "PK\5\6", 4) != 0) fail_as_damaged();
}

/* Its data is null if the archive has no such member. */
static Span member(const char* folder, const char* name) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  const size_t end = own_file.size - kEndSize;
  size_t entry = number_at(end + kEndDirectory, 4);
  for (size_t left = number_at(end + kEndCount, 2); left != 0; --left) {
    const size_t length = number_at(entry + kEntryName, 2);
    if (length == strlen(path) && memcmp(bytes_at(entry + kEntrySize, length), path, length) == 0) {
      const size_t header = number_at(entry + kEntryHeader, 4);
      const size_t data =
          header + kHeaderSize + number_at(header + kHeaderName, 2) + number_at(header + kHeaderExtra, 2);
      const size_t size = number_at(entry + kEntryBytes, 4);
      return (Span){bytes_at(data, size), size};
    }
    entry += kEntrySize + length + number_at(entry + kEntryExtra, 2) + number_at(entry + kEntryComment, 2);
  }
  return (Span){NULL, 0};
}

/* The descriptor stays open, because the loader would take a later file of the same number for this one. */
static int file_in_memory(const char* name, Span content) {
  const int created = memfd_create(name, MFD_CLOEXEC);
  const int file = created < 0 ? -1 : fcntl(created, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (file < 0) fail(name, strerror(errno));
  close(created);
  for (size_t done = 0; done < content.size;) {
    const ssize_t written = write(file, content.data + done, content.size - done);
    if (written < 0) fail(name, strerror(errno));
    done += written;
  }
  return file;
}

/* The loader then knows it by its soname, and looks for no other. One that LD_PRELOAD has brought takes its place. */
static void* load_carried(const char* name) {
  void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (library != NULL) return library;

  const Span needs = member("needs", name);
  const Span content = member("lib", name);
  if (needs.data == NULL || content.data == NULL) fail_as_damaged();
  char text[NAME_MAX];
  for (size_t start = 0, at = 0; at < needs.size; ++at) {
    if (needs.data[at] != '\n') continue;
    snprintf(text, sizeof text, "%.*s", (int)(at - start), needs.data + start);
    load_carried(text);
    start = at + 1;
  }
  snprintf(text, sizeof text, "/proc/self/fd/%d", file_in_memory(name, content));
  library = dlopen(text, RTLD_LAZY);
  if (library == NULL) fail(name, dlerror());
  return library;
}

/* command.so calls this for dlopen, so the libraries that few runs need are unpacked only then. */
void* __wrap_dlopen(const char* name, int flags) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  if (name == NULL || member("lib", name).data == NULL) return dlopen(name, flags);
  pthread_mutex_lock(&mutex);
  void* const library = load_carried(name);
  pthread_mutex_unlock(&mutex);
  return library;
}

int main(int argc, char** argv) {
  signal(SIGXFSZ, SIG_IGN); /* `ulimit -f` holds for files in memory too, and should give a message */
  map_own_file();
  int (*const command)(int, char**) = (int (*)(int, char**))dlsym(load_carried("command.so"), "main");
  if (command == NULL) fail_as_damaged();
  return command(argc, argv);
}
