#pragma once

#include <algorithm>
#include <cstdint>

#include <shmwin/backend/mpi/calls.hpp>
#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/text.hpp>
#include <shmwin/detail/host/layout.hpp>
#include <shmwin/detail/host/network.hpp>
#include <shmwin/errors.hpp>

namespace shmwin::detail::mpi {

/// Who may use which tags on a host's communicator. No two uses share one, so none can match another's messages.
///
/// In ascending order: collectives, one for each pair of threads; packets, one for each thread; departure queries;
/// `unused`; the creation of subsets; long messages; halos.
class tag_plan {
 public:
  /// Throws usage_error if MPI has too few.
  explicit tag_plan(const layout& ranks) {
    for (int rank = 0; rank < ranks.size(); ++rank) threads_ = std::max(threads_, ranks[rank].thread + 1);
    if (ranks.node_count() > 1) pairs_ = threads_ * threads_;
    const int needed = unused() + threads_ + 1024;
    const int highest = highest_tag();
    if (needed > highest)
      raise<usage_error>({threads_, " threads a process need ", needed, " tags, but this MPI has ", highest});
    const int spare = highest - unused() - threads_;
    subset_count_ = threads_ + spare / 16;
    message_tag_count = spare / 16 * 3;
    halo_tag_count = spare / 16 * 6;
  }

  [[nodiscard]] int threads() const { return threads_; }

  [[nodiscard]] int of(const network::route& path) const {
    if (path.kind == network::traffic::collectives) return path.to.thread * threads_ + path.from.thread;
    return unused() + 1 + subset_count_ + (path.kind == network::traffic::halos ? message_tag_count : 0) + path.tag;
  }

  [[nodiscard]] int packets(int thread) const { return pairs_ + thread; }
  [[nodiscard]] bool is_packet_tag(int tag) const { return tag >= packets(0) && tag < packets(threads_); }

  /// This tag and the next are those of a `departure_signal`.
  [[nodiscard]] int get_query_tag(int thread, departure_scope scope) const {
    return packets(threads_) + 4 * thread + (scope == departure_scope::halos ? 2 : 0);
  }

  /// No message has this one while the host lives.
  [[nodiscard]] int unused() const { return get_query_tag(threads_, departure_scope::communicator); }

  /// For MPI's own messages when it makes the communicator of some of the processes.
  [[nodiscard]] int subset(std::uint64_t label) const {
    return unused() + 1 + static_cast<int>(label % index(subset_count_));
  }

  int message_tag_count;
  int halo_tag_count;  ///< For each of the two processes of a pair.

 private:
  int threads_ = 1;
  int pairs_ = 0;
  int subset_count_;
};

}  // namespace shmwin::detail::mpi
