#pragma once

#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include <shmwin/backend/mpi/calls.hpp>

// The ways in which one process ends its job.
namespace shmwin::detail::mpi {

/// A launcher that hears of an abort ends the job without reading what is left in the pipes. So this waits, for at
/// most five seconds, until it has taken this process's output, and then gives it a moment to pass that on.
inline void hand_over_output() {
  std::fflush(stdout);
  for (int tries = 500, unread = 1; tries > 0 && unread > 0; --tries) {
    if (::isatty(STDERR_FILENO) != 0 || ::ioctl(STDERR_FILENO, FIONREAD, &unread) != 0) unread = 0;
    ::usleep(unread > 0 ? 10000 : 100000);
  }
}

inline bool is_finalised() {
  int finalised = 0;
  return MPI_Finalized(&finalised) != MPI_SUCCESS || finalised != 0;
}

[[noreturn]] inline void abort_job() {
  hand_over_output();
  if (!is_finalised()) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  std::_Exit(EXIT_FAILURE);
}

/// Finalises MPI for a process that is exiting. One that has failed gives the others a few seconds to do the same, so
/// that their output is not cut short. Then it leaves without them, and the launcher ends the job.
inline void finalise_at_exit(int status) {
  static std::atomic<int> failure{0};
  const auto watchdog = [](void* /*unused*/) -> void* {
    ::sleep(3);
    if (const int code = failure) {
      std::fprintf(stderr, "shmwin: a process exits with status %d, and ends the job without waiting for the others\n",
                   code);
      hand_over_output();
      std::_Exit(code);
    }
    return nullptr;
  };
  failure = status % 256;
  if (pthread_t thread{}; failure != 0) {
    if (::pthread_create(&thread, nullptr, watchdog, nullptr) != 0) return;
    ::pthread_detach(thread);
    std::fflush(nullptr);
  }
  if (MPI_Finalize() != MPI_SUCCESS) std::fputs("shmwin: MPI_Finalize failed\n", stderr);
  failure = 0;
}

}  // namespace shmwin::detail::mpi
