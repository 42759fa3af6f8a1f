#pragma once

#include <atomic>
#include <memory>

#include <shmwin/detail/base/recursive_spin_lock.hpp>
#include <shmwin/detail/progress/rank_globals.hpp>

namespace shmwin::detail::mpi {

/// The part of the process's `runtime` that every MPI call needs. Both locks are recursive, since MPI runs the
/// program's attribute callbacks, and those may call shmwin.
struct process_state {
  /// On `backend::mpi` a process is one rank, whichever communicators it has made.
  const std::shared_ptr<rank_globals> rank = std::make_shared<rank_globals>();
  bool is_serialized = false;         ///< MPI is below `MPI_THREAD_MULTIPLE`.
  recursive_spin_lock call_lock;      ///< If so, this is held during each MPI call.
  recursive_spin_lock blocking_lock;  ///< And this during each `blocking_section`.
};

/// Null until this library of the program has started the runtime, or found another's.
inline std::atomic<process_state*> this_process{nullptr};

/// While one lives, this thread may call MPI. Several threads may use communicators at once even where MPI allows one.
class call_guard {
 public:
  call_guard() {
    process_state* const process = this_process.load(std::memory_order_acquire);
    if (process == nullptr || !process->is_serialized) return;
    lock_ = &process->call_lock;
    lock_->lock();
  }
  call_guard(const call_guard&) = delete;
  call_guard& operator=(const call_guard&) = delete;
  ~call_guard() {
    if (lock_ != nullptr) lock_->unlock();
  }

 private:
  recursive_spin_lock* lock_ = nullptr;
};

}  // namespace shmwin::detail::mpi
