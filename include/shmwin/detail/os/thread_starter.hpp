#pragma once

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

#include <shmwin/detail/base/text.hpp>
#include <shmwin/detail/os/affinity.hpp>
#include <shmwin/detail/os/limits.hpp>
#include <shmwin/detail/os/pages.hpp>

namespace shmwin::detail {

/// Starts threads that have what a process's first thread would have, which `std::thread` does not give them.
class thread_starter {
 public:
  [[gnu::cold]] explicit thread_starter(int threads) {
    ::pthread_attr_init(&attributes_);
    if (threads == 1) return;
    if (soft_limit(RLIMIT_STACK) == SIZE_MAX) ::pthread_attr_setstacksize(&attributes_, unlimited_stack(threads));
    const cpu_set_t inherited = allowed_cpus();
    if (const cpu_set_t cpus = process_cpus(); !CPU_EQUAL(&cpus, &inherited))
      ::pthread_attr_setaffinity_np(&attributes_, sizeof cpus, &cpus);
  }
  thread_starter(const thread_starter&) = delete;
  thread_starter& operator=(const thread_starter&) = delete;
  ~thread_starter() { ::pthread_attr_destroy(&attributes_); }

  [[gnu::cold]] pthread_t start(void* (*function)(void*), void* argument) {
    pthread_t thread{};
    if (const int code = ::pthread_create(&thread, &attributes_, function, argument); code != 0)
      raise<error>({"no thread can be started for a rank: ", std::strerror(code), "; check ulimit -u and ulimit -v"});
    return thread;
  }

 private:
  /// Under `ulimit -s unlimited` glibc would give it 2 MiB. It gets its share of the memory, within these bounds.
  static std::size_t unlimited_stack(int threads) {
    constexpr std::size_t least = std::size_t{8} << 20U;
    constexpr std::size_t most = std::size_t{1} << 30U;
    if (reservations_are_charged()) return least;
    const std::size_t memory = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES)) * page_size();
    return round_down(std::clamp(std::min(memory, soft_limit(RLIMIT_AS) / 8) / index(threads), least, most), least);
  }

  pthread_attr_t attributes_{};
};

}  // namespace shmwin::detail
