#pragma once

#include <shmwin/version.hpp>
#if __cplusplus >= 202002L  // so that its #error is the only one

#include <memory>

#include <shmwin/backend/mpi/adopt.hpp>
#include <shmwin/backend/policy.hpp>
#include <shmwin/shmwin.hpp>

namespace shmwin::backend {

/// Threads in each process of an MPI communicator, which is duplicated. Ranks are numbered process by process, and
/// processes may have different numbers of them. More than one needs `MPI_THREAD_MULTIPLE`.
class hybrid {
 public:
  /// `threads` is the number of ranks in this process, from 1 to 1024.
  explicit hybrid(int threads, MPI_Comm processes = MPI_COMM_WORLD) : threads_(threads), processes_(processes) {}

  /// As `backend_policy` asks.
  [[nodiscard]] std::shared_ptr<detail::host> connect(const options& opts) const {
    return detail::mpi::connect(processes_, threads_, opts, false);
  }

 private:
  int threads_;
  MPI_Comm processes_;
};

}  // namespace shmwin::backend

#endif
