#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <shmwin/backend/mpi/calls.hpp>
#include <shmwin/backend/mpi/last_check.hpp>
#include <shmwin/backend/mpi/network.hpp>
#include <shmwin/detail/host/host.hpp>

namespace shmwin::detail::mpi {

class merger final : public finalize_hook::merger {
 public:
  explicit merger(MPI_Comm comm) : comm_(comm) {}

  void merge(std::span<double> sums, std::span<double> maxima) const override {
    SHMWIN_MPI(MPI_Allreduce, MPI_IN_PLACE, sums.data(), static_cast<int>(sums.size()), MPI_DOUBLE, MPI_SUM, comm_);
    SHMWIN_MPI(MPI_Allreduce, MPI_IN_PLACE, maxima.data(), static_cast<int>(maxima.size()), MPI_DOUBLE, MPI_MAX, comm_);
  }

 private:
  MPI_Comm comm_;
};

/// The MPI objects of one host. Freeing them is collective, so they outlive it.
struct resources {
  host* owner = nullptr;  ///< Null once it is gone.
  int processes = 0;
  bool claimed = false;  ///< A thread is finding out whether it can be freed.
  std::vector<MPI_Win> windows;
  std::vector<MPI_Comm> comms;
  std::vector<MPI_Comm> native_comms;  ///< Those of `native_handle()`, to which the program may attach attributes.

  std::unique_ptr<point_to_point> net;  ///< Null on one node.
  std::shared_ptr<finalize_hook> on_finalize;
  std::shared_ptr<call_log> log;
  bool is_cut_short = false;

  /// Takes what must outlive the host.
  void inherit_from(const host& h) {
    on_finalize = h.on_finalize;
    log = h.log;
    is_cut_short = h.is_cut_short;
  }

  /// Runs the program's attribute callbacks, which may use or destroy any communicator.
  void free_native_comms() {
    for (MPI_Comm& comm : std::exchange(native_comms, {})) SHMWIN_MPI(MPI_Comm_free, &comm);
  }

  void free() {
    free_native_comms();
    if (on_finalize) on_finalize->conclude(merger{comms.front()}, rank_in(comms.front()) == 0);
    if (net && everywhere(comms.front(), log != nullptr))
      compare_last_calls(comms.front(), net->tags.unused(), *log, is_cut_short);
    if (net) net->drain();
    for (MPI_Win& window : windows) SHMWIN_MPI(MPI_Win_free, &window);
    for (MPI_Comm& comm : comms) SHMWIN_MPI(MPI_Comm_free, &comm);
  }
};

}  // namespace shmwin::detail::mpi
