#pragma once

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/spin_lock.hpp>
#include <shmwin/detail/memory/slabs.hpp>
#include <shmwin/detail/os/pages.hpp>

namespace shmwin::detail {

/// The latest ranges of shared pages that any process of a node has released.
///
/// An RDMA transport pins the pages of a buffer, and caches that registration by address until its own process unmaps
/// or discards the range. It does not see another process release the pages, and would go on using the old ones. So
/// each process replays this log with `MADV_DONTNEED` on its own mappings. The memory hooks of UCX, libfabric and Open
/// MPI intercept that call, and it changes no data in a shared mapping.
///
/// A range is logged before it can be committed again, and the steps of the collective call that exposes the new pages
/// order the entry before each member's `invalidate_registrations`.
class release_log {
 public:
  /// In shared memory, and zero at first. `count` is written under the lock.
  struct shared_state {
    alignas(flag_spacing) std::atomic<std::uint64_t> count;
    spin_lock lock;
    std::array<interval, 1024> ranges;
  };

  void attach(shared_state& state) { state_ = &state; }

  /// Records `pages`, which have just been released.
  void append(interval pages) const {
    const std::scoped_lock guard{state_->lock};
    const std::uint64_t count = state_->count.load(std::memory_order_relaxed);
    state_->ranges[count % state_->ranges.size()] = pages;
    state_->count.store(count + 1, std::memory_order_relaxed);
  }

  /// When this returns, no transport of this process has a registration of pages that were released before the call.
  void invalidate_registrations(const slab_table& slabs) const {
    if (state_->count.load(std::memory_order_relaxed) != replayed_count_.load(std::memory_order_acquire)) [[unlikely]]
      replay(slabs);
  }

 private:
  /// A process that has missed more entries than the log holds invalidates all its slabs.
  [[gnu::noinline]] void replay(const slab_table& slabs) const {
    const std::scoped_lock replaying{replay_lock_};
    for (std::uint64_t next = replayed_count_.load(std::memory_order_relaxed);;) {
      std::unique_lock guard{state_->lock};
      const std::uint64_t count = state_->count.load(std::memory_order_relaxed);
      const interval pages = state_->ranges[next % state_->ranges.size()];
      guard.unlock();
      if (next == count) return replayed_count_.store(count, std::memory_order_release);
      if (count - next > state_->ranges.size()) {
        for (const slab& mapped : slabs.all()) advise(mapped.span(), MADV_DONTNEED);
        next = count;
      } else {
        if (std::byte* const start = slabs.resolve(pages.begin)) advise({start, pages.size()}, MADV_DONTNEED);
        ++next;
      }
    }
  }

  shared_state* state_ = nullptr;
  mutable spin_lock replay_lock_;
  mutable std::atomic<std::uint64_t> replayed_count_{0};
};

}  // namespace shmwin::detail
