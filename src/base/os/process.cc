#include "base/os/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <fstream>

#include "base/os/child_process.h"

namespace turnout {

int process_id() { return getpid(); }
int thread_id() { return gettid(); }
bool is_main_thread() { return gettid() == getpid(); }

int64_t coarse_milliseconds() {
  timespec time = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

std::string local_time(int64_t seconds, const char* format) {
  const time_t time = seconds;
  tm parts = {};
  char text[128];
  return {text, strftime(text, sizeof(text), format, localtime_r(&time, &parts))};
}

int64_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  int64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

std::filesystem::path program_path() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/exe", error);
}

bool is_executable(const std::filesystem::path& path) { return access(path.c_str(), X_OK) == 0; }

bool belongs_to_another_user(const std::filesystem::path& path) {
  struct stat file = {};
  return lstat(path.c_str(), &file) == 0 && file.st_uid != 0 && file.st_uid != geteuid();
}

void detach_from_application(int last_kept) {
  const rlimit none = {0, 0};
  setrlimit(RLIMIT_CORE, &none);
  for (int kept = kFirstPassedDescriptor; kept <= last_kept; ++kept) fcntl(kept, F_SETFD, FD_CLOEXEC);
  DIR* folder = opendir("/proc/self/fd");
  if (folder == nullptr) return;
  while (const dirent* entry = readdir(folder)) {
    const int number = std::atoi(entry->d_name);
    if (number > last_kept && number != dirfd(folder)) close(number);
  }
  closedir(folder);
}

}  // namespace turnout
