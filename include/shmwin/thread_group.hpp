#pragma once

#include <memory>
#include <vector>

#include <shmwin/comm.hpp>
#include <shmwin/options.hpp>

namespace shmwin {

/// Ranks for a program that has its own threads, such as an OpenMP communicator or a pool. It starts none itself.
template <backend_policy Backend>
class thread_group {
 public:
  /// One thread of each process makes the group. Collective over the processes.
  [[gnu::cold]] explicit thread_group(const Backend& backend, const options& opts = {},
                                      call_site site = call_site::current()) {
    for (detail::comm_ptr& rank : detail::start_ranks(backend, opts, "thread_group", site))
      ranks_.push_back(detail::access::make<Backend>(std::move(rank)));
  }

  /// The number of ranks in this process.
  [[nodiscard]] int size() const { return static_cast<int>(ranks_.size()); }

  /// The communicator of this process's thread `thread`. Never blocks, and may be repeated.
  [[nodiscard]] comm<Backend>& join(int thread, call_site site = call_site::current()) {
    if (thread < 0 || thread >= size()) {
      detail::raise<usage_error>({"join at ", detail::line_of(site), ": thread ", thread,
                                  " is not among the group's threads 0 to ", size() - 1});
    }
    return ranks_[static_cast<std::size_t>(thread)];
  }

 private:
  std::vector<comm<Backend>> ranks_;
};

}  // namespace shmwin
