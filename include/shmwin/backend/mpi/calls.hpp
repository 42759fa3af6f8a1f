#pragma once

#include <sched.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <shmwin/backend/mpi/mpi_header.hpp>
#include <shmwin/backend/mpi/process_state.hpp>
#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/text.hpp>
#include <shmwin/detail/host/blocking_section.hpp>
#include <shmwin/errors.hpp>

// The MPI calls that set ranks up. They poll and yield where MPI has a non-blocking form: a blocking call spins, and
// takes tens of milliseconds when processes outnumber the processors.
namespace shmwin::detail::mpi {

/// The message for the error `code` of an MPI `function`, with MPI's own text.
[[gnu::cold]] inline std::string describe_error(int code, const char* function) {
  std::array<char, MPI_MAX_ERROR_STRING> reason{};
  int length = 0;
  const call_guard guard;
  if (MPI_Error_string(code, reason.data(), &length) != MPI_SUCCESS)
    return text({function, " failed with code ", code});
  return text({function, " failed: ", reason.data()});
}

[[noreturn, gnu::cold]] inline void throw_error(int code, const char* function) {
  raise<error>({describe_error(code, function)});
}

template <class Call>
auto call_guarded(Call call) {
  const call_guard guard;
  return call();
}

/// Calls an MPI function, and returns its error code.
#define SHMWIN_TRY_MPI(function, ...) ::shmwin::detail::mpi::call_guarded([&] { return function(__VA_ARGS__); })

/// Calls an MPI function, and throws if it fails.
#define SHMWIN_MPI(function, ...) ::shmwin::detail::mpi::check(SHMWIN_TRY_MPI(function, __VA_ARGS__), #function)

inline void check(int code, const char* function) {
  if (code != MPI_SUCCESS) [[unlikely]]
    throw_error(code, function);
}

inline bool test(MPI_Request& request) {
  int done = 0;
  SHMWIN_MPI(MPI_Test, &request, &done, MPI_STATUS_IGNORE);
  return done != 0;
}

inline void complete(MPI_Request& request) {
  while (!test(request)) {
    if (process_state* process = this_process) process->rank->progress.advance();
    ::sched_yield();
  }
}

inline std::optional<MPI_Status> probe(MPI_Comm comm, int source, int tag) {
  int found = 0;
  MPI_Status status{};
  SHMWIN_MPI(MPI_Iprobe, source, tag, comm, &found, &status);
  return found != 0 ? std::optional{status} : std::nullopt;
}

/// In bytes.
inline int length_of(const MPI_Status& status) {
  int bytes = 0;
  SHMWIN_MPI(MPI_Get_count, &status, MPI_BYTE, &bytes);
  return bytes;
}

inline int rank_in(MPI_Comm comm) {
  int rank = 0;
  SHMWIN_MPI(MPI_Comm_rank, comm, &rank);
  return rank;
}

inline int size_of(MPI_Comm comm) {
  int size = 0;
  SHMWIN_MPI(MPI_Comm_size, comm, &size);
  return size;
}

inline int thread_level() {
  int level = 0;
  SHMWIN_MPI(MPI_Query_thread, &level);
  return level;
}

inline int highest_tag() {
  int* tag = nullptr;
  int found = 0;
  SHMWIN_MPI(MPI_Comm_get_attr, MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&tag), &found);
  return *tag;
}

inline MPI_Comm duplicate(MPI_Comm comm) {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  SHMWIN_MPI(MPI_Comm_idup, comm, &copy, &request);
  complete(request);
  return copy;
}

/// Stores the communicator of `ranks`, in that order, in `made`, and returns the error code of that call. Collective
/// over them alone. Open MPI sends its messages for this on `comm` with `tag`, as if they were the caller's.
[[nodiscard]] inline int create_subset(MPI_Comm comm, std::span<const int> ranks, int tag, MPI_Comm& made) {
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group some = MPI_GROUP_NULL;
  SHMWIN_MPI(MPI_Comm_group, comm, &all);
  SHMWIN_MPI(MPI_Group_incl, all, static_cast<int>(ranks.size()), ranks.data(), &some);
  const int code = SHMWIN_TRY_MPI(MPI_Comm_create_group, comm, some, tag, &made);
  SHMWIN_MPI(MPI_Group_free, &some);
  SHMWIN_MPI(MPI_Group_free, &all);
  return code;
}

inline void copy_error_handler(MPI_Comm from, MPI_Comm to) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  SHMWIN_MPI(MPI_Comm_get_errhandler, from, &handler);
  SHMWIN_MPI(MPI_Comm_set_errhandler, to, handler);
  SHMWIN_MPI(MPI_Errhandler_free, &handler);
}

/// Every process's `mine`, which have one length, back to back.
template <class T>
std::vector<T> allgather(MPI_Comm comm, std::span<const T> mine) {
  std::vector<T> all(mine.size() * index(size_of(comm)));
  const auto bytes = static_cast<int>(mine.size_bytes());
  MPI_Request request = MPI_REQUEST_NULL;
  SHMWIN_MPI(MPI_Iallgather, mine.data(), bytes, MPI_BYTE, all.data(), bytes, MPI_BYTE, comm, &request);
  complete(request);
  return all;
}

template <class T>
void broadcast(MPI_Comm comm, T& value, int root) {
  MPI_Request request = MPI_REQUEST_NULL;
  SHMWIN_MPI(MPI_Ibcast, &value, sizeof value, MPI_BYTE, root, comm, &request);
  complete(request);
}

/// Combines `values` over the processes, in place.
inline void allreduce(MPI_Comm comm, std::span<std::int64_t> values, MPI_Op op) {
  MPI_Request request = MPI_REQUEST_NULL;
  SHMWIN_MPI(MPI_Iallreduce, MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_INT64_T, op, comm,
             &request);
  complete(request);
}

inline std::int64_t allreduce(MPI_Comm comm, std::int64_t mine, MPI_Op op) {
  return allreduce(comm, {&mine, 1}, op), mine;
}

inline int greatest(MPI_Comm comm, int mine) { return static_cast<int>(allreduce(comm, mine, MPI_MAX)); }

inline bool everywhere(MPI_Comm comm, bool condition) { return greatest(comm, condition ? 0 : 1) == 0; }

/// The lock of a `blocking_section`, or null under `MPI_THREAD_MULTIPLE`.
inline recursive_spin_lock* get_blocking_lock() {
  process_state* const process = this_process;
  return process->is_serialized ? &process->blocking_lock : nullptr;
}

/// Collective over `comm`. `seed` is the same in all its processes. It first waits for late processes without the lock.
[[nodiscard]] inline blocking_section enter_blocking_section(MPI_Comm comm, std::uint64_t seed) {
  everywhere(comm, true);
  return {get_blocking_lock(), seed, [&](bool has_lock) { return everywhere(comm, has_lock); }};
}

}  // namespace shmwin::detail::mpi
