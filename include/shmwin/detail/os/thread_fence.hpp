#pragma once

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <initializer_list>
#include <system_error>

// An asymmetric fence: a rare path fences every thread of the process, so that a frequent one needs no fence.
namespace shmwin::detail {

inline bool can_fence_all_threads() {
  static const long commands = ::syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0);
  return commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0;
}

/// Only if `can_fence_all_threads`. The first call in a process takes some milliseconds.
[[gnu::cold]] inline void fence_all_threads() {
  for (const int command : {MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, MEMBARRIER_CMD_PRIVATE_EXPEDITED}) {
    if (::syscall(SYS_membarrier, command, 0, 0) != 0)
      throw std::system_error{errno, std::generic_category(), "membarrier"};
  }
}

}  // namespace shmwin::detail
