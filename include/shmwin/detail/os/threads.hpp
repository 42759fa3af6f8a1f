#pragma once

#include <dirent.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/base/text.hpp>
#include <shmwin/detail/os/files.hpp>

// What the other threads of this process are doing, according to /proc.
namespace shmwin::detail {

/// That of the `background_sender`.
inline constexpr const char* background_thread_name = "shmwin-sender";

inline pid_t get_thread_id() { return static_cast<pid_t>(::syscall(SYS_gettid)); }

/// The ids of this process's threads, ascending. Empty if /proc is not mounted.
[[gnu::cold]] inline small_vector<pid_t> list_threads() {
  small_vector<pid_t> ids;
  const auto close = [](DIR* directory) { ::closedir(directory); };
  const std::unique_ptr<DIR, decltype(close)> tasks{::opendir("/proc/self/task"), close};
  while (const dirent* entry = tasks ? ::readdir(tasks.get()) : nullptr) {
    if (const auto id = number_after(entry->d_name)) ids.push_back(static_cast<pid_t>(*id));
  }
  std::ranges::sort(ids);
  return ids;
}

constexpr bool is_event_wait(std::size_t system_call) {
#ifdef SYS_epoll_wait
  if (system_call == SYS_epoll_wait || system_call == SYS_poll) return true;
#endif
  return system_call == SYS_epoll_pwait || system_call == SYS_ppoll;
}

/// A hash of the state of the thread `id`, or nothing if that may run the program's code without being woken by another
/// thread of this process. `may_be_service` says that a wait for file descriptors is the event loop of a library.
[[gnu::cold]] inline std::optional<std::uint64_t> get_blocked_state(pid_t id, bool may_be_service) {
  const auto read = [&](const char* file) { return read_file(text({"/proc/self/task/", id, "/", file}).c_str()); };
  if (read("comm").starts_with(background_thread_name)) return 0;
  const std::string call = read("syscall");  // its number and its arguments, or "running"
  const std::optional<std::size_t> number = number_after(call);
  if (number && may_be_service && is_event_wait(*number)) return 0;
  if (number != std::size_t{SYS_futex}) return {};
  std::array<unsigned long, 5> words{};  // the number, the address, the operation, the value and the timeout
  char* rest = const_cast<char*>(call.c_str());
  for (unsigned long& word : words) word = std::strtoul(rest, &rest, 0);
  if ((words[2] & FUTEX_PRIVATE_FLAG) == 0 || words[4] != 0) return {};
  return mix(index(id), number_after(read("status"), "\nvoluntary_ctxt_switches:").value_or(0));
}

/// Whether no thread of this process but those in `excluded` can ever run the program's code again by itself. That
/// holds for an idle OpenMP team, and for the event loops among `initial_threads`, which are taken to be MPI's. Both
/// lists are ascending.
///
/// One thread could wake another during a scan, so two scans must find the same states.
[[gnu::cold]] inline bool are_other_threads_blocked(std::span<const pid_t> excluded,
                                                    std::span<const pid_t> initial_threads) {
  const auto scan = [&]() -> std::optional<std::uint64_t> {
    const small_vector<pid_t> ids = list_threads();
    if (ids.empty()) return {};
    std::uint64_t hash = 0;
    for (const pid_t id : ids) {
      if (std::ranges::binary_search(excluded, id)) continue;
      const std::optional<std::uint64_t> state = get_blocked_state(id, std::ranges::binary_search(initial_threads, id));
      if (!state) return {};
      hash += *state;
    }
    return hash;
  };
  const std::optional<std::uint64_t> first = scan();
  return first && first == scan();
}

}  // namespace shmwin::detail
