#pragma once

// A cluster in one process, for more nodes than a test machine can start MPI processes. Its processes are threads, and
// its network is a table of transfers, which counts what each process sends and receives.

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "harness.hpp"

struct cluster {
  /// So many nodes, of so many processes each.
  static cluster of(int nodes, int processes = 1);

  [[nodiscard]] int ranks() const { return threads * static_cast<int>(node_of_process.size()); }
  [[nodiscard]] int node_of(int rank) const { return node_of_process[uz(rank / threads)]; }

  std::vector<int> node_of_process;
  int threads = 1;                ///< In each process.
  std::size_t longest_eager = 0;  ///< A longer send ends only when it has been received.
};

/// What one process has sent and received for collectives.
struct traffic_count {
  std::size_t messages = 0;
  std::size_t bytes = 0;
  std::size_t most_open = 0;  ///< Sends and receives at one time.
  std::size_t looks = 0;      ///< For packets, by the calling thread.
};

/// For the caller's process, since it last asked.
traffic_count take_traffic(const comm& world);

/// Runs `body` on every rank, after checking that the ranks and nodes are those of `shape`.
void on_cluster(const cluster& shape, const std::function<void(comm&)>& body);

/// The same in a child process, since an error between nodes ends the job. Returns what it printed, after "ended" or
/// "aborted". With `outside_run`, nothing follows the body.
std::string outcome_on(const cluster& shape, const std::function<void(comm&)>& body, bool outside_run = false);
