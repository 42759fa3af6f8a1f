#pragma once

// SimGrid 3.32 runs all ranks in turns on one thread, and lacks a little of MPI. This header comes before all others,
// and bridges both without a change to the library.

#include <mpi.h>
#include <sched.h>
#include <unistd.h>

// These declare or use the names that the macros below replace.
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <thread>

namespace simulator {

/// Stands in for the non-blocking form of `call`, by which shmwin starts its ranks. SimGrid lacks some of those, and
/// polling the others would only slow the simulation.
template <class... Arguments>
auto over_at_once(int (*call)(Arguments...)) {
  return
      [call](Arguments... arguments, MPI_Request* request) { return *request = MPI_REQUEST_NULL, call(arguments...); };
}

/// SimGrid's own leaves the flag unset for a null request.
inline int test(MPI_Request* request, int* flag, MPI_Status* status) {
  *flag = 1;
  return *request != MPI_REQUEST_NULL ? MPI_Test(request, flag, status) : MPI_SUCCESS;
}

/// A rank that yields or sleeps must let simulated time pass, or no other rank would run.
inline int pass_time() {
  const timespec moment{0, 50};
  return smpi_nanosleep(&moment, nullptr);
}

inline long system_call(long /*number*/, ...) { return pass_time(); }

}  // namespace simulator

#define MPI_Comm_idup simulator::over_at_once(MPI_Comm_dup)
#define MPI_Ibcast simulator::over_at_once(MPI_Bcast)
#define MPI_Iallreduce simulator::over_at_once(MPI_Allreduce)
#define MPI_Iallgather simulator::over_at_once(MPI_Allgather)
#define MPI_Comm_create_group(comm, group, tag, made) ((void)(tag), MPI_Comm_create(comm, group, made))
#define MPI_Test simulator::test
#define sched_yield simulator::pass_time
#define syscall simulator::system_call
