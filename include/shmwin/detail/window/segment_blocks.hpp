#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <utility>

#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/copy/copy.hpp>
#include <shmwin/detail/erased/growth_rule.hpp>
#include <shmwin/detail/os/pages.hpp>
#include <shmwin/detail/window/segments.hpp>

namespace shmwin::detail {

/// Segments that each have a block of their own, whose capacity and pages only its owner knows. A large one has
/// addresses to spare, and grows by committing more of them. A small one moves, as does one that has run out of them.
class segment_blocks : public segments {
 protected:
  segment_blocks(const comm_state& comm, const element_kind& element, growth_rule rule)
      : segments(comm, element), rule_(rule) {}

  /// The table as it will be after the call.
  struct next_state {
    small_vector<segment> table;
    bool any_dropped = false;  ///< Some records have a `dropped` block.
  };

  [[nodiscard]] bool stable() const { return rule_.next_capacity == nullptr; }

  /// The bytes to commit for a segment at `base` that grows to `size`: whole huge pages once it is as large as one, and
  /// a sixteenth more, so that the system is asked rarely.
  [[nodiscard]] std::size_t bytes_ahead(address base, std::size_t size) const {
    const std::size_t needed = bytes(size);
    const std::size_t unit = needed < huge_page_size() ? page_size() : huge_page_size();
    return round_up(base % unit + needed + (unit == page_size() ? 0 : needed / 16), unit) - base % unit;
  }

  static wish wish_of(const node_call& x, std::size_t member) { return x.from<wish>(static_cast<int>(member)); }

  /// Of the wishes that have just been shown.
  [[nodiscard]] bool commits_pages(const node_call& x) const {
    bool any = false;
    for (std::size_t i = 0; i < table_.size(); ++i)
      any = any || (wish_of(x, i).memory.is_paged() && !wish_of(x, i).backed.empty());
    return any;
  }

  /// A segment does not move for the sake of capacity that it does not need yet.
  [[nodiscard]] std::size_t capacity_for(std::size_t need) const {
    const block& now = record_of(me_).memory;
    const std::size_t most = (now.is_paged() && bytes(need) <= now.bytes ? now.bytes : largest_slab) / element_.size;
    const callback_scope scope{{.mid_call = true}};
    return std::max(need, std::min(most, rule_.next_capacity(rule_.policy, capacity_, need)));
  }

  /// With `looks_ahead`, a segment gets more pages than it needs, and if it moves, addresses for twice its capacity
  /// at least.
  [[nodiscard]] wish wish_for(std::size_t need, std::size_t capacity, bool looks_ahead) const {
    const segment_record& mine = record_of(me_);
    const bool moves = bytes(capacity) > mine.memory.bytes;
    const std::size_t committed = moves ? 0 : mine.committed.load(std::memory_order_relaxed);
    const bool doubles = looks_ahead && bytes(capacity) > largest_small_block && bytes(capacity) < largest_slab;
    const block b = moves ? block::of(bytes(capacity) * (doubles ? 2 : 1), block::kind::growing) : mine.memory;
    std::size_t wanted = bytes(b.is_paged() ? need : capacity);
    if (looks_ahead && b.is_paged() && wanted > committed) {
      const bool fills_capacity = !stable() && wanted < huge_page_size();
      wanted = fills_capacity ? std::min(huge_page_size(), bytes(capacity))
                              : std::min(bytes_ahead(b.at, need), stable() ? bytes(capacity) : b.bytes);
    }
    return {b, {committed, std::max(committed, wanted)}};
  }

  /// Grants the wishes that have just been shown.
  void enlarge(node_call& x, next_state& next) {
    bool any = false;
    for (std::size_t i = 0; i < table_.size(); ++i) any = any || !wish_of(x, i).backed.empty();
    if (!any) return;
    const wish own_wish = wish_of(x, index(me_));
    const bool any_is_paged = commits_pages(x);
    const auto wish_at = [&](std::size_t i) { return wish_of(x, i); };
    allocation blocks{x, {table_.size(), wish_at, element_.alignment, true}};
    const block& fresh = blocks[index(me_)];
    segment_record& mine = record_of(me_);
    const int home = blocks.commit(fresh.at != 0 ? fresh : mine.memory, own_wish.backed, any_is_paged);
    for (std::size_t i = 0; i < table_.size(); ++i) {
      if (blocks[i].at == 0) continue;
      next.table[i].data = memory().resolve(blocks[i].at);
      next.any_dropped = true;
    }
    if (fresh.at != 0) {
      copy_bytes(next.table[index(me_)].data, own().data, bytes(own().size));
      drop(std::exchange(mine.memory, fresh), mine.committed.load(std::memory_order_relaxed));
      mine.base = fresh.at;
      mine.home = home;
      mine.is_paged = fresh.is_paged();
    }
    mine.committed.store(own_wish.backed.end, std::memory_order_relaxed);
  }

  /// Gives up the caller's pages beyond `size` elements. A large block keeps its addresses.
  void keep_only(std::size_t size) {
    segment_record& mine = record_of(me_);
    const std::size_t spare = mine.committed.exchange(bytes(size)) - bytes(size);
    if (!stable()) capacity_ = size;
    if (mine.is_paged) {
      memory().release(mine.spare_pages());
      return memory().accounting().refund(spare);
    }
    const std::size_t kept = block::of(bytes(size), block::kind::small).bytes;
    drop({mine.memory.at + kept, mine.memory.bytes - kept}, spare);
    mine.memory = {kept != 0 ? mine.memory.at : 0, kept};
  }

  /// For blocks that nobody reads any more. Every member tells its sanitizer before the leader hands them out again.
  void free_dropped(node_call& x) const {
    for (int member = 0; poison::is_on() && member < member_count(); ++member)
      memory().sanitizer.apply({memory().resolve(record_of(member).dropped.at), record_of(member).dropped_bytes});
    x.barrier();
    if (me_ != 0) return;
    const std::scoped_lock guard{x.shared.addresses};
    for (int member = 0; member < member_count(); ++member) {
      const block b = std::exchange(record_of(member).dropped, {});
      const std::size_t committed = std::exchange(record_of(member).dropped_bytes, 0);
      b.is_paged() ? memory().release(pages_of(b.at, {0, committed})) : memory().vacate(b);
      x.shared.addresses.take_back(b);
    }
  }

 private:
  /// Leaves a block, or the end of one, for the leader to free.
  void drop(const block& b, std::size_t committed) const {
    record_of(me_).dropped = b;
    record_of(me_).dropped_bytes = b.is_paged() ? committed : b.bytes;
    memory().accounting().note_peak();
    memory().accounting().refund(committed);
  }

  growth_rule rule_;
};

}  // namespace shmwin::detail
