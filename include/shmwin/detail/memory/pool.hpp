#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include <shmwin/detail/base/chain.hpp>
#include <shmwin/detail/base/spin_lock.hpp>
#include <shmwin/detail/host/host.hpp>
#include <shmwin/detail/memory/accounting.hpp>
#include <shmwin/detail/memory/kept_pages.hpp>
#include <shmwin/detail/memory/node_space.hpp>
#include <shmwin/detail/memory/page_runs.hpp>
#include <shmwin/detail/memory/records.hpp>
#include <shmwin/detail/os/poison.hpp>

namespace shmwin::detail {

/// The pages of a node, for all communicators that stem from the same ranks, as one process sees them. Any thread may
/// use it. Addresses are an `arena`'s business.
///
/// Whichever rank is the last to let go of a window retires its pages and pushes its record on the list of the arena
/// that it came from, with a release that pairs with that arena's acquire. So no destructor waits for a rank.
class pool : public link<pool> {
 public:
  /// In shared memory, and zero at first.
  struct shared_state {
    memory_accounting accounting;
    node_space::shared_state space;
    page_runs::shared_state runs;
    kept_pages::shared_state kept;
    alignas(flag_spacing) std::atomic<std::uint64_t> partial_allocations;
    std::array<std::atomic<address>, most_ranks_per_node> returned;
  };

  /// Collective over the node's processes.
  pool(host& backend, bool in_shm)
      : space(backend, in_shm), limit_(backend.config.memory_limit), kept_(space, backend.ranks.members().size()) {}

  ~pool() { detach(); }

  void attach(shared_state& state) {
    state_ = &state;
    space.attach(state.space);
    runs_.attach(state.runs);
    kept_.attach(state.kept);
    const std::scoped_lock guard{all_lock};
    all().push_back(*this);
  }

  /// Keeps the process's other pools away from the shared state.
  void detach() {
    const std::scoped_lock guard{all_lock};
    unlink();
  }

  [[nodiscard]] memory_accounting& accounting() const { return state_->accounting; }
  [[nodiscard]] std::size_t kept_bytes() const { return kept_.bytes(); }
  [[nodiscard]] std::size_t kept_bytes_in(interval addresses) const { return kept_.bytes_in(addresses); }
  [[nodiscard]] std::byte* resolve(address at) const { return space.slabs.resolve(at); }

  /// Throws memory_error, and changes nothing, if that would pass `options::memory_limit`.
  void charge(std::size_t bytes) const { accounting().charge(bytes, limit_); }

  /// Throws memory_error unless so many bytes can be committed, of which some have kept pages.
  void require_room(std::size_t bytes, std::size_t reused) const {
    if (limit_ != 0 && accounting().used + kept_bytes() > limit_ + reused && kept_.release_all()) reused = 0;
    if (accounting().has_room_for(bytes - reused, space.in_shm)) return;
    if (!release_all_kept() || !accounting().has_room_for(bytes, space.in_shm)) refuse(bytes);
  }

  /// Backs whole pages, with kept ones if those lie on the NUMA node `home`. Throws memory_error.
  void commit(interval pages, int home) const {
    const std::size_t bytes = pages.size();
    while (!pages.empty()) {
      const interval fresh = kept_.take(pages, home);
      const auto attempt = [&] {
        return commit_pages({resolve(fresh.begin), fresh.size()}, space.slabs.around(fresh.begin)->huge);
      };
      if (!fresh.empty() && !attempt() && !(release_all_kept() && attempt())) refuse(bytes);
    }
  }

  /// For whole pages that nobody uses any more. `retire` keeps them if it can.
  void retire(interval pages, int home) const { kept_.keep(pages, home); }
  void release(interval pages) const { kept_.release(pages); }
  void release_kept() const { kept_.release_all(); }

  /// Gives up the pages that any pool of this process has kept, and says whether there were any.
  [[gnu::cold]] static bool release_all_kept() {
    const std::scoped_lock guard{all_lock};
    bool any = false;
    for (const pool& each : all()) any = each.kept_.release_all() || any;
    return any;
  }

  /// Makes a run for small blocks. Throws memory_error.
  void start_run(address run) const {
    commit({run, run + page_size()}, kept_pages::anywhere);
    runs_.start(run);
  }

  /// Gives a new block its pages if it is small. Throws memory_error.
  void occupy(const block& b) const {
    if (b.is_paged() || b.bytes == 0) return;
    try {
      commit(runs_.occupy(b.at, b.bytes), kept_pages::anywhere);
    } catch (const memory_error&) {
      runs_.vacate(b.at, b.bytes, [&](interval pages) { release(pages); });
      throw;
    }
  }

  /// Undoes that, for a block or the end of one.
  void vacate(const block& b) const {
    if (b.is_paged() || b.bytes == 0) return;
    runs_.vacate(b.at, b.bytes, [&](interval pages) { retire(pages, kept_pages::anywhere); });
  }

  /// Ends one rank's use of a window.
  void let_go(window_record& w) const {
    if (w.users.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    for (const segment_record& s : w.segments()) {
      const interval share = s.share();
      sanitizer.apply({resolve(s.base + share.begin), share.size()});
      if (s.has_strays) release(s.spare_pages());
      if (s.is_paged) retire(pages_of(s.base, share), s.home);
      vacate(s.memory);
      if (w.is_window) accounting().refund(share.size());
    }
    std::atomic<address>& returned = state_->returned[index(w.arena)];
    const address own = w.own;
    w.next_returned = returned.load(std::memory_order_relaxed);
    while (!returned.compare_exchange_weak(w.next_returned, own, std::memory_order_release)) {
    }
  }

  /// The first of the records that have come back to an arena.
  [[nodiscard]] address take_returned(int arena) const {
    std::atomic<address>& returned = state_->returned[index(arena)];
    return returned.load(std::memory_order_relaxed) != 0 ? returned.exchange(0, std::memory_order_acquire) : 0;
  }

  /// For an allocation in which some of the node's processes may have no part. Their sanitizers still take its blocks
  /// for free.
  void note_partial_allocation() const { ++state_->partial_allocations; }

  /// Has this process's sanitizer forget what may no longer be free, before a peer's buffer is used.
  void update_sanitizer() const {
    if (!poison::is_on()) return;
    const std::uint64_t now = state_->partial_allocations;
    if (partial_allocations_seen_ == now) return;
    for (const slab& s : space.slabs.all()) sanitizer.lift(s.span());
    partial_allocations_seen_ = now;
  }

  node_space space;
  poison sanitizer;

 private:
  static_assert(page_runs::header_size + sizeof(window_record) + most_ranks_per_node * sizeof(segment_record) <=
                pages_per_run * 4096);

  [[noreturn, gnu::cold]] void refuse(std::size_t bytes) const {
    headroom room = memory_headroom(space.in_shm);
    room.bytes = std::min(room.bytes, bytes - 1);
    out_of_memory(bytes, room);
  }

  static chain<pool>& all() {
    static chain<pool> pools;
    return pools;
  }
  static inline spin_lock all_lock;

  const std::size_t limit_;
  shared_state* state_ = nullptr;
  kept_pages kept_;
  page_runs runs_{space.slabs, sanitizer};
  mutable std::atomic<std::uint64_t> partial_allocations_seen_{0};
};

}  // namespace shmwin::detail
