#pragma once

#include <cstddef>
#include <new>
#include <optional>
#include <span>
#include <utility>

#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/collective/node_call.hpp>
#include <shmwin/detail/collective/placement.hpp>
#include <shmwin/detail/collective/slab_sharing.hpp>

namespace shmwin::detail {

/// Blocks that the members of a node take from their pool together. The leader places them, and each member commits
/// its own share. If anything fails, all is undone on all members, and they throw an `agreed_fault`.
class allocation {
 public:
  /// Nothing is committed yet but the pages of small blocks.
  allocation(node_call& x, const order& asked)
      : x_(x), memory_(x.shared.memory), blocks_(asked.count, {}), is_window_(asked.is_window) {
    or_undo([&] { place(asked); });
    memory_.space.invalidate_registrations();  // unpins the old pages before new ones are committed
    for (const block& b : blocks_) {
      if (poison::is_on()) memory_.sanitizer.lift({memory_.resolve(b.at), b.bytes});
    }
  }

  [[nodiscard]] std::size_t size() const { return blocks_.size(); }

  /// The block of a wish. It is empty if the wish had its own.
  [[nodiscard]] const block& operator[](std::size_t wish) const { return blocks_[wish]; }

  /// Each member commits some bytes of a block, and learns their NUMA node. It takes a step if any block `is_paged`.
  int commit(const block& b, interval bytes, bool any_is_paged) {
    const interval pages = b.is_paged() ? pages_of(b.at, bytes) : interval{};
    const int home = b.is_paged() ? numa_node() : kept_pages::anywhere;
    if (any_is_paged) or_undo([&] { x_.together([&] { memory_.commit(pages, home); }); }, pages);
    memory_.space.invalidate_registrations();  // a commit can replace pages of another NUMA node
    if (leader_) memory_.accounting().note_peak();
    return home;
  }

  /// The caller's part in blocks that have a record. The numbers of blocks are those of their wishes.
  struct part {
    std::size_t data;
    interval bytes;  ///< Of that block.
    std::size_t record;
    int member;  ///< Among those that share the record.
    int members;
    bool holds_block;  ///< One member does for each.
  };

  /// Commits it, and writes it down. The record can be read after the next step.
  window_record& commit_first(const part& mine, bool any_is_paged) {
    const block& data = blocks_[mine.data];
    const int home = commit(data, mine.bytes, any_is_paged);
    const address at = blocks_[mine.record].at;
    auto* const record = reinterpret_cast<window_record*>(memory_.resolve(at));
    segment_record& own = *new (reinterpret_cast<segment_record*>(record + 1) + mine.member) segment_record{};
    if (mine.holds_block) own.memory = data;
    own.base = data.at;
    own.offset = mine.bytes.begin;
    own.committed.store(mine.bytes.size(), std::memory_order_relaxed);
    own.home = home;
    own.is_paged = data.is_paged();
    if (mine.member != 0) return *record;
    const detail::place leader = x_.shared.ranks[x_.shared.members[0]];
    return *new (record)
        window_record{mine.members, mine.members, leader.local_rank - leader.thread, is_window_, at, 0};
  }

 private:
  void place(const order& asked) {
    struct verdict {
      placement::obstacle in_the_way;
      bool ok;
    };
    for (bool is_generous = true;;) {
      verdict v{};
      v.ok = x_.steps.me() != 0 || x_.succeeds([&] {
        if (!leader_) leader_.emplace(x_.shared, asked);
        v.in_the_way = leader_->try_to_place(blocks_, is_generous);
      });
      x_.spread(bytes_of_one(v), bytes_of(std::span{blocks_}));
      if (!v.ok) x_.settle(0);
      const auto [start, needed, ample, is_sparse] = v.in_the_way;
      if (needed == 0) return;
      try {
        start != 0 ? static_cast<void>(share_slab(x_, start, needed)) : add_slab(x_, is_sparse, needed, ample);
      } catch (const agreed_fault&) {
        if (!is_sparse || !std::exchange(is_generous, false)) throw;
      }
    }
  }

  /// The steps see to it that the pages go back before the addresses, and both before any member returns.
  template <class Attempt>
  void or_undo(Attempt attempt, interval own_pages = {}) try {
    attempt();
  } catch (const agreed_fault&) {
    memory_.release(own_pages);
    x_.barrier();
    if (leader_) leader_->undo(blocks_);
    x_.barrier();
    throw;
  }

  node_call& x_;
  const pool& memory_;
  small_vector<block> blocks_;
  const bool is_window_;
  std::optional<placement> leader_;
};

}  // namespace shmwin::detail
