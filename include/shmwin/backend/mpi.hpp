#pragma once

#include <shmwin/version.hpp>
#if __cplusplus >= 202002L  // so that its #error is the only one

#include <memory>

#include <shmwin/backend/mpi/adopt.hpp>
#include <shmwin/backend/policy.hpp>
#include <shmwin/shmwin.hpp>

namespace shmwin::backend {

/// One rank for each process of an MPI communicator, which is duplicated. Works at any thread level.
class mpi {
 public:
  static constexpr bool one_rank_per_process = true;  ///< As `process_backend` asks.

  /// The processes of `MPI_COMM_WORLD`.
  mpi() = default;
  /// The processes of any intracommunicator.
  explicit mpi(MPI_Comm processes) : processes_(processes) {}

  /// As `backend_policy` asks.
  [[nodiscard]] std::shared_ptr<detail::host> connect(const options& opts) const {
    return detail::mpi::connect(processes_, 1, opts, true);
  }

  /// For `comm::native_handle`.
  [[nodiscard]] static MPI_Comm native_handle(const detail::comm_view* view, call_site site) {
    return detail::mpi::native_handle(view, site);
  }

 private:
  MPI_Comm processes_ = MPI_COMM_WORLD;
};

static_assert(process_backend<mpi>);

}  // namespace shmwin::backend

#endif
