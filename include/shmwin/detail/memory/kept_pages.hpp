#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/spin_lock.hpp>
#include <shmwin/detail/memory/node_space.hpp>

namespace shmwin::detail {

/// The pages of a node that are committed and that nobody uses, so that the next block at their addresses needs no
/// system call. Past a bound the oldest go back to the system. Any rank may keep, take or release any of them.
///
/// They are listed by address, whatever block has that. Pages are released under the lock, since whoever next finds
/// them missing from the list commits them.
class kept_pages {
  struct stretch {
    interval pages;
    std::uint64_t age;
    int home;
  };

 public:
  /// As much as malloc keeps at most.
  static constexpr std::size_t most_a_rank = std::size_t{32} << 20U;

  /// In place of a NUMA node, for the pages that small blocks share.
  static constexpr int anywhere = -1;

  /// In shared memory, and zero at first.
  struct shared_state {
    alignas(flag_spacing) spin_lock lock;
    std::atomic<std::size_t> bytes;
    std::size_t count;
    std::uint64_t clock;
    std::array<stretch, 1024> stretches;  // ascending
  };

  kept_pages(const node_space& space, std::size_t ranks) : space_(space), most_(ranks * most_a_rank) {}

  void attach(shared_state& state) { state_ = &state; }

  [[nodiscard]] std::size_t bytes() const { return state_->bytes.load(std::memory_order_relaxed); }

  /// How many of these addresses have a kept page.
  [[nodiscard]] std::size_t bytes_in(interval addresses) const {
    const std::scoped_lock guard{state_->lock};
    std::size_t found = 0;
    for (const stretch* s = first_past(addresses.begin); s != end() && s->pages.begin < addresses.end; ++s)
      found += (s->pages & addresses).size();
    return found;
  }

  /// For whole pages that lie on the NUMA node `home`.
  void keep(interval pages, int home) const {
    if (pages.empty()) return;
    if (pages.size() > most_a_rank) return space_.release(pages);
    const std::scoped_lock guard{state_->lock};
    while (bytes() + pages.size() > most_ || is_full()) release_oldest();
    stretch* next = first_past(pages.begin);
    if (next != end() && next->pages.begin == pages.end && next->home == home) pages.end = remove(next).end;
    if (next != begin() && next[-1].pages.end == pages.begin && next[-1].home == home)
      pages.begin = remove(--next).begin;
    insert(next, {pages, ++state_->clock, home});
  }

  /// Moves the start of `wanted` past the kept pages there, which are then the caller's, and past the pages after them
  /// that the caller must commit, which it returns. Pages of another NUMA node than `home` are replaced.
  [[nodiscard]] interval take(interval& wanted, int home) const {
    const std::scoped_lock guard{state_->lock};
    while (!wanted.empty()) {
      stretch* const s = first_past(wanted.begin);
      if (s == end() || s->pages.begin > wanted.begin)
        return advance(wanted, s == end() ? wanted.end : std::min(wanted.end, s->pages.begin));
      const bool is_near = s->home == home || s->home == anywhere || home == anywhere;
      const interval taken = advance(wanted, cut(s, wanted).end);
      if (!is_near) return space_.release(taken), taken;
    }
    return {};
  }

  /// Gives whole pages back to the system, whether they are kept or not.
  void release(interval pages) const {
    if (pages.empty()) return;
    {
      const std::scoped_lock guard{state_->lock};
      for (stretch* s = nullptr; (s = first_past(pages.begin)) != end() && s->pages.begin < pages.end;) cut(s, pages);
    }
    space_.release(pages);
  }

  /// Says whether there were any.
  bool release_all() const {
    const std::scoped_lock guard{state_->lock};
    const bool any = begin() != end();
    while (begin() != end()) space_.release(remove(end() - 1));
    return any;
  }

 private:
  [[nodiscard]] stretch* begin() const { return state_->stretches.data(); }
  [[nodiscard]] stretch* end() const { return begin() + state_->count; }
  [[nodiscard]] bool is_full() const { return state_->count == state_->stretches.size(); }

  [[nodiscard]] stretch* first_past(address at) const {
    return std::ranges::partition_point(begin(), end(), [&](const stretch& s) { return s.pages.end <= at; });
  }

  static interval advance(interval& wanted, address to) { return {std::exchange(wanted.begin, to), to}; }

  void insert(stretch* place, const stretch& s) const {
    std::copy_backward(place, end(), end() + 1);
    *place = s;
    ++state_->count;
    state_->bytes.store(bytes() + s.pages.size(), std::memory_order_relaxed);
  }

  interval remove(stretch* place) const {
    const interval pages = place->pages;
    std::copy(place + 1, end(), place);
    --state_->count;
    state_->bytes.store(bytes() - pages.size(), std::memory_order_relaxed);
    return pages;
  }

  /// Takes the part of a stretch that lies in `pages` off the list, and returns it.
  interval cut(stretch* place, interval pages) const {
    const stretch s = *place;
    const interval part = remove(place) & pages;
    for (const interval rest : {interval{part.end, s.pages.end}, interval{s.pages.begin, part.begin}}) {
      if (!rest.empty()) is_full() ? space_.release(rest) : insert(place, {rest, s.age, s.home});
    }
    return part;
  }

  [[gnu::noinline]] void release_oldest() const {
    stretch* oldest = begin();
    for (stretch* s = begin(); s != end(); ++s) oldest = s->age < oldest->age ? s : oldest;
    space_.release(remove(oldest));
  }

  const node_space& space_;
  const std::size_t most_;
  shared_state* state_ = nullptr;
};

}  // namespace shmwin::detail
