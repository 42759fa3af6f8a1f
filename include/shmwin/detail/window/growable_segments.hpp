#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>

#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/window/push_gate.hpp>
#include <shmwin/detail/window/segment_blocks.hpp>

namespace shmwin::detail {

/// The calls that change the size or the capacity of segments. Each works on a copy of the table, and ends by making
/// that the present one, so a call that throws has changed nothing.
class growable_segments : public segment_blocks {
 public:
  growable_segments(const comm_state& comm, const element_kind& element, std::size_t count, growth_rule rule,
                    initialiser initialise, call_site site)
      : segment_blocks(comm, element, rule) {
    capacity_ = stable() ? rule.most : count;
    make(operation::make_window, *rule.name, site, [&](node_call& x) {
      x.confer<wish>([&] {
        checked_product(std::max(count, capacity_), element.size);
        require_within(capacity_, count, me_);
        return wish{block::of(bytes(capacity_), stable() ? block::kind::sparse : block::kind::growing),
                    {0, bytes(count)}};
      });
      for (int member = 0; member < member_count(); ++member)
        table_[index(member)].size = x.from<wish>(member).backed.end / element.size;
      const bool any_is_paged = commits_pages(x);
      allocation blocks = allocate_first(x, table_.size(), [&](std::size_t i) { return wish_of(x, i); });
      window_record& record = start_record(blocks, index(me_), {0, bytes(count)}, any_is_paged);
      for (std::size_t i = 0; i < table_.size(); ++i) table_[i].data = memory().resolve(blocks[i].at);
      record_of(me_).most = capacity_;
      end_of(me_).store(count, std::memory_order_relaxed);
      note_own_block();
      if (initialise != nullptr) initialise(own().data, count);
      publish(x, record);
    });
  }

  void sync(call_site site) {
    const observed scope{comm_, operation::sync, site};
    collective(operation::sync, site, [&](node_call& x) {
      const std::uint64_t earlier_pushes = gate_.get_exit_count();
      x.barrier();
      if (!stable()) return;
      // The sizes are right at once unless a push has overlapped the barrier, which the last step shows.
      const bool has_overlapped = gate_.close() != earlier_pushes;
      const next_state next = present_state();
      prepare_next_end(next);
      x.show(has_overlapped);
      bool any_overlapped = false;
      for (int member = 0; member < member_count(); ++member) any_overlapped = any_overlapped || x.from<bool>(member);
      any_overlapped ? finish(x, present_state()) : switch_to(next);
    });
  }

  void reserve(std::size_t count, call_site site) {
    const observed scope{comm_, operation::reserve, site, {.bytes = bytes(count)}};
    collective(operation::reserve, site, [&](node_call& x) {
      small_vector<std::size_t> counts;
      const bool all_are_ready = collect_needs(x, counts, count, count);
      next_state next = present_state();
      if (!all_are_ready) make_room(x, next, count, false);
      finish(x, next);
    });
  }

  void resize(std::size_t count, initialiser initialise, call_site site) {
    const observed scope{comm_, operation::resize, site, {.bytes = bytes(count)}};
    collective(operation::resize, site, [&](node_call& x) {
      small_vector<std::size_t> sizes;
      const bool all_are_ready = collect_needs(x, sizes, count, count);
      bool any_grows = false;
      for (std::size_t i = 0; i < sizes.size(); ++i) any_grows = any_grows || sizes[i] > table_[i].size;
      if (!stable() && !any_grows) {
        for (std::size_t i = 0; i < sizes.size(); ++i) table_[i].size = sizes[i];
        return;  // nobody writes anything, so there is nothing to publish
      }
      next_state next = present_state();
      if (stable()) x.together([&] { require_no_pushes(next.table[index(me_)]); });
      if (!all_are_ready) make_room(x, next, count, true);
      if (initialise != nullptr && count > own().size)
        initialise(next.table[index(me_)].data + bytes(own().size), count - own().size);
      for (std::size_t i = 0; i < sizes.size(); ++i) next.table[i].size = sizes[i];
      finish(x, next);
    });
  }

  /// Cuts each block short where it lies, so this never needs memory.
  void shrink_to_fit(call_site site) {
    const observed scope{comm_, operation::shrink_to_fit, site};
    collective(operation::shrink_to_fit, site, [&](node_call& x) {
      shrink(x);
      if (me_ == 0) memory().release_kept();
      x.barrier();
    });
  }

 protected:
  /// As `segments::collective`. Pushes go on after it, however it ends.
  template <class Body>
  void collective(operation kind, call_site site, Body&& body) {
    if (stable()) gate_.revoke_foreign_bias();
    try {
      segments::collective(kind, site, body);
    } catch (...) {
      gate_.open();
      throw;
    }
    gate_.open();
  }

  /// For a call that has taken a step. Waits until no rank is pushing, and keeps it so. It takes a step if there can be
  /// pushes.
  void stop_pushes(node_call& x) {
    if (!stable()) return;
    gate_.close();
    x.barrier();
  }
  /// The size that the caller's segment can have without new pages or a new capacity.
  [[nodiscard]] std::size_t ready() const { return ready_; }

  /// A stable segment's size with all its pushes. A call that takes several steps reads this word, writes the other of
  /// the record's two, and changes over to that when it ends.
  [[nodiscard]] std::atomic<std::size_t>& end_of(int member) const { return record_of(member).end[parity_]; }

  /// The first steps of a call, after which all members have all `counts` and none is pushing. Says whether each is
  /// `ready` for its `need`.
  bool collect_needs(node_call& x, small_vector<std::size_t>& counts, std::size_t count, std::size_t need) {
    struct notice {
      std::size_t count;
      bool is_ready;
    };
    x.confer<notice>([&] { return checked_product(count, element_.size), notice{count, need <= ready_}; });
    counts.reset(table_.size());
    bool all = true;
    for (int member = 0; member < member_count(); ++member) {
      counts[index(member)] = x.from<notice>(member).count;
      all = all && x.from<notice>(member).is_ready;
    }
    stop_pushes(x);
    return all;
  }

  /// Counts all pushes. They must have been stopped.
  [[nodiscard]] next_state present_state() const {
    next_state next{table_};
    for (int member = 0; stable() && member < member_count(); ++member)
      next.table[index(member)].size = end_of(member).load(std::memory_order_relaxed);
    return next;
  }

  /// Gives each next segment room for what its owner needs, with its old contents. Old blocks last until `finish`.
  void make_room(node_call& x, next_state& next, std::size_t need, bool by_policy) {
    std::size_t capacity = capacity_;
    x.confer<wish>([&] {
      checked_product(need, element_.size);
      if (stable()) require_within(capacity, need, me_);
      if (need > capacity) capacity = by_policy ? capacity_for(need) : need;
      return wish_for(need, capacity, by_policy);
    });
    try {
      enlarge(x, next);
    } catch (const agreed_fault&) {
      if (!by_policy) throw;
      return make_room(x, next, need, false);
    }
    capacity_ = capacity;
  }

  /// The last steps of a call, which make the next table the present one.
  void finish(node_call& x, const next_state& next) {
    prepare_next_end(next);
    x.barrier();
    if (next.any_dropped) free_dropped(x);
    switch_to(next);
  }

  void shrink(node_call& x) {
    x.barrier();
    stop_pushes(x);
    next_state next = present_state();
    keep_only(next.table[index(me_)].size);
    next.any_dropped = true;
    finish(x, next);
  }

  void require_within(std::size_t most, std::size_t count, int member) const {
    if (count <= most) return;
    raise<memory_error>({"the segment of rank ", ranks()[index(member)], " would have ", count,
                         " elements, but its window was made with growth::stable{", most, "}; raise that maximum"});
  }

  std::atomic<bool> has_pushed_{false};  // this rank, since the pushes were last counted

  push_gate gate_;

 private:
  void prepare_next_end(const next_state& next) const {
    if (stable()) record_of(me_).end[1 - parity_].store(next.table[index(me_)].size, std::memory_order_relaxed);
  }

  void switch_to(const next_state& next) {
    table_ = next.table;
    parity_ = 1 - parity_;
    has_pushed_.store(false, std::memory_order_relaxed);
    note_own_block();
  }
  void require_no_pushes(const segment& now) const {
    if (now.size == own().size) return;
    raise<usage_error>({"resize would lose ", now.size - own().size, " elements pushed to the segment of rank ",
                        comm_.rank, "; call sync() first"});
  }

  void note_own_block() {
    const segment_record& mine = record_of(me_);
    ready_ = std::min(capacity_, mine.committed.load(std::memory_order_acquire) / element_.size);
    index_as_own(own().data, mine.memory.bytes);
  }

  std::size_t ready_ = 0;
  std::size_t parity_ = 0;
};

}  // namespace shmwin::detail
