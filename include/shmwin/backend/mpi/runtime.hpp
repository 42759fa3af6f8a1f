#pragma once

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <shmwin/backend/mpi/calls.hpp>
#include <shmwin/backend/mpi/job_end.hpp>
#include <shmwin/backend/mpi/libraries.hpp>
#include <shmwin/backend/mpi/resources.hpp>
#include <shmwin/detail/host/host.hpp>
#include <shmwin/version.hpp>

namespace shmwin::detail::mpi {

/// Starts MPI if nobody has, and keeps the `resources` of this process's hosts. Those of one communicator have the same
/// key in all its processes. They are freed in the order of their keys, so the collective calls that free them cannot
/// deadlock.
class runtime : public process_state {
 public:
  /// `level` is the thread level to ask for. Throws usage_error if MPI has been finalised.
  static runtime& start(int level) {
    if (is_finalised()) raise<usage_error>({"MPI has been finalised, and cannot be started again"});
    static runtime& only = find_or_make(level);
    return only;
  }

  std::atomic<int> runs{0};  ///< How many calls of `run` are under way.

  resources& open(std::uint64_t key, host& owner, int processes) {
    const std::scoped_lock guard{mutex_};
    resources& e = resources_[key];
    e.owner = &owner;
    e.processes = processes;
    return e;
  }

  /// Has `comm` freed with `e`.
  MPI_Comm keep(resources& e, MPI_Comm comm) {
    const std::scoped_lock guard{mutex_};
    return e.comms.emplace_back(comm);
  }

  /// Has `comm`, on which the program makes its own calls, freed with `e`.
  MPI_Comm keep_native(resources& e, MPI_Comm comm) {
    const std::scoped_lock guard{mutex_};
    return e.native_comms.emplace_back(comm);
  }

  void close(resources& e) {
    const std::scoped_lock guard{mutex_};
    e.inherit_from(*std::exchange(e.owner, nullptr));
  }

  /// The keys of the resources that this process has closed, and that no other thread is trying to free.
  small_vector<std::uint64_t> claim_closed() {
    const std::scoped_lock guard{mutex_};
    small_vector<std::uint64_t> keys;
    for (auto& [key, e] : resources_) {
      if (e.owner == nullptr && !std::exchange(e.claimed, true)) keys.push_back(key);
    }
    return keys;
  }

  /// Frees the claimed resources whose processes have all claimed them. Collective over those whose keys are `all`.
  void free_claimed(std::span<const std::uint64_t> own, std::span<std::uint64_t> all) {
    std::ranges::sort(all);
    for (const std::uint64_t key : own) {
      std::unique_lock guard{mutex_};
      resources& e = resources_.at(key);
      if (std::ranges::equal_range(all, key).size() != index(e.processes)) {
        e.claimed = false;
        continue;
      }
      guard.unlock();
      e.free();
      guard.lock();
      resources_.erase(key);
    }
  }

  /// Both, for the processes of `comm`.
  void free_closed(MPI_Comm comm) {
    const small_vector<std::uint64_t> own = claim_closed();
    std::vector<std::uint64_t> keys(index(greatest(comm, static_cast<int>(own.size()))));
    if (keys.empty()) return;
    std::ranges::copy(own, keys.begin());
    keys = allgather<std::uint64_t>(comm, keys);
    free_claimed(own, keys);
  }

  /// How many MPI communicators this process holds for shmwin.
  [[nodiscard]] std::size_t communicators_held() {
    const std::scoped_lock guard{mutex_};
    std::size_t count = 0;
    for (const auto& [key, e] : resources_) count += e.comms.size() + e.native_comms.size();
    return count;
  }

 private:
  /// There is one for all libraries of the process, which outlives all statics.
  [[gnu::cold]] static runtime& find_or_make(int level) {
    keep_loaded(reinterpret_cast<const void*>(&on_delete));
    int started = 0;
    SHMWIN_MPI(MPI_Initialized, &started);
    if (started == 0) SHMWIN_MPI(MPI_Init_thread, nullptr, nullptr, level, &level);
    auto* found = started != 0 ? static_cast<runtime*>(library_lookup::ask(kind())) : nullptr;
    if (found == nullptr) found = new runtime{started == 0};
    this_process = found;
    return *found;
  }

  /// Libraries share a runtime only if they have the same release of shmwin and the same standard library.
  static std::string kind() {
    return text({"shmwin ", SHMWIN_VERSION, " ", sizeof(runtime), " ", sizeof(resources), " ", sizeof(std::string)});
  }

  explicit runtime(bool started_mpi) : started_mpi_(started_mpi) {
    is_serialized = thread_level() != MPI_THREAD_MULTIPLE;
    if (is_serialized) rank->progress.backend_lock = &call_lock;

    // MPI_Finalize first deletes the attributes of MPI_COMM_SELF, while all of MPI still works.
    int key = 0;
    SHMWIN_MPI(MPI_Comm_create_keyval, MPI_COMM_DUP_FN, &on_delete, &key, nullptr);
    SHMWIN_MPI(MPI_Comm_set_attr, MPI_COMM_SELF, key, this);
    SHMWIN_MPI(MPI_Comm_free_keyval, &key);
    ::on_exit([](int status, void* self) { static_cast<runtime*>(self)->at_exit(status); }, this);
    static runtime* const made = this;
    ::pthread_atfork([] { made->mutex_.lock(); }, [] { made->mutex_.unlock(); }, [] { made->in_forked_child(); });
  }

  static int on_delete(MPI_Comm comm, int /*key*/, void* attribute, void* /*state*/) noexcept try {
    comm == MPI_COMM_SELF ? static_cast<runtime*>(attribute)->at_finalize()
                          : library_lookup::answer(comm, kind(), attribute);
    return MPI_SUCCESS;
  } catch (const std::exception& e) {
    std::fprintf(stderr, "%s\n", e.what());
    return MPI_ERR_OTHER;
  }

  void in_forked_child() {
    is_child_ = true;
    for (auto& [key, e] : resources_) {
      if (e.owner != nullptr && e.owner->listener != nullptr) e.owner->listener->in_forked_child();
    }
    mutex_.unlock();
  }

  /// The launcher ends the job of a process that fails without finalising MPI, wherever the others wait.
  void at_exit(int status) const {
    if (is_child_ || is_finalised()) return;
    if (runs == 0) return started_mpi_ ? finalise_at_exit(status) : void();
    std::fprintf(stderr, "shmwin: a rank called exit(%d) inside run, which ends the job\n", status);
    status % 256 != 0 ? hand_over_output() : abort_job();
  }

  /// Calls `action` on all resources in the order of their keys, without the mutex, since MPI may block or call back.
  void for_each_unlocked(void (resources::*action)()) {
    std::unique_lock guard{mutex_};
    for (auto& [key, e] : resources_) {
      const bool was_claimed = std::exchange(e.claimed, true);  // so that no callback erases it
      guard.unlock();
      (e.*action)();
      guard.lock();
      e.claimed = was_claimed;
    }
  }

  /// The program's communicators are freed first, so that their callbacks find shmwin's still working.
  void at_finalize() {
    for_each_unlocked(&resources::free_native_comms);
    close_hosts();
    await_other_nodes();
    for_each_unlocked(&resources::free);
  }

  void close_hosts() {
    const std::scoped_lock guard{mutex_};
    for (auto& [key, e] : resources_) {
      if (e.owner != nullptr && e.owner->listener != nullptr) e.owner->listener->before_finalize();
    }
    for (auto& [key, e] : resources_) {
      if (e.owner == nullptr) continue;
      if (e.owner->listener != nullptr) e.owner->listener->at_finalize();
      e.inherit_from(*e.owner);
    }
  }

  /// Waits until the other nodes are finalising too. Meanwhile it answers their ranks that wait for a message from
  /// here.
  void await_other_nodes() {
    std::vector<MPI_Request> barriers;
    for (auto& [key, e] : resources_) {
      if (e.net) SHMWIN_MPI(MPI_Ibarrier, e.comms.front(), &barriers.emplace_back());
    }
    for (MPI_Request& barrier : barriers) {
      for (; !test(barrier); ::usleep(100)) {
        for (auto& [key, e] : resources_) {
          if (e.net) e.net->answer_for_ranks();
        }
      }
    }
  }

  bool started_mpi_;
  bool is_child_ = false;
  std::mutex mutex_;
  std::map<std::uint64_t, resources> resources_;
};

}  // namespace shmwin::detail::mpi
