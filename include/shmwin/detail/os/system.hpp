#pragma once

#include <linux/futex.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>

#include <shmwin/detail/base/arithmetic.hpp>

namespace shmwin::detail {

/// Sleeps while `word` holds `expected`, for at most `longest`, which is under a second.
/// `std::atomic::wait` would not do: it does not cross processes.
inline void futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t expected, std::chrono::nanoseconds longest) {
  const timespec limit{0, longest.count()};
  ::syscall(SYS_futex, &word, FUTEX_WAIT, expected, &limit, nullptr, 0);
}

inline void futex_wake(std::atomic<std::uint32_t>& word) {
  ::syscall(SYS_futex, &word, FUTEX_WAKE, INT32_MAX, nullptr, nullptr, 0);
}

/// How often another thread has taken this one's processor, a yield included.
inline long forced_switches() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nivcsw;
}

/// Differs from that of any other call, process or machine. Sandboxes may deny `getrandom`, so it does not rest on
/// that.
inline std::uint64_t random_token() {
  static std::atomic<std::uint64_t> calls{0};
  std::uint64_t token = 0;
  if (::getrandom(&token, sizeof token, GRND_NONBLOCK) < 0) token = reinterpret_cast<std::uintptr_t>(&calls);
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return mix(mix(mix(token, static_cast<std::uint64_t>(now)), static_cast<std::uint64_t>(::getpid())), ++calls);
}

}  // namespace shmwin::detail
