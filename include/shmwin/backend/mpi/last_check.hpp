#pragma once

#include <array>
#include <cstdint>
#include <cstdio>
#include <optional>

#include <shmwin/backend/mpi/calls.hpp>
#include <shmwin/backend/mpi/job_end.hpp>
#include <shmwin/detail/cluster/call_log.hpp>

namespace shmwin::detail::mpi {

/// Ranks that only send, such as two that each take themselves for the root, notice no mismatch until they next wait.
/// If that never comes, it is found here, when the communicator is freed, and ends the job. Each process compares its
/// log with that of the one before it. Collective.
[[gnu::cold]] inline void compare_last_calls(MPI_Comm comm, int tag, const call_log& log, bool is_cut_short) {
  struct note {
    bool is_cut_short;
    call_log::digest calls;
  };
  const int me = rank_in(comm);
  const int size = size_of(comm);
  const auto pass = [&](int distance, std::uint64_t about) {
    const note mine{is_cut_short, log.digest_about(about)};
    note theirs{};
    std::array<MPI_Request, 2> requests{};
    SHMWIN_MPI(MPI_Irecv, &theirs, sizeof theirs, MPI_BYTE, (me + size - distance) % size, tag, comm, requests.data());
    SHMWIN_MPI(MPI_Isend, &mine, sizeof mine, MPI_BYTE, (me + distance) % size, tag, comm, &requests[1]);
    for (MPI_Request& request : requests) complete(request);
    return theirs;
  };
  const note before = pass(1, 0);
  const note after = pass(size - 1, log.first_difference(before.calls));
  std::optional<fault> why = log.verdict(after.calls);
  for (const note* other : {&before, &after}) {
    if (!why && !is_cut_short && !other->is_cut_short) why = log.surplus_over(other->calls);
  }
  if (!why) return;
  std::fprintf(stderr, "shmwin: %s\n", why->message.data());
  abort_job();
}

}  // namespace shmwin::detail::mpi
