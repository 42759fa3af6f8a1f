#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <span>

#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/copy/copy.hpp>
#include <shmwin/detail/window/growable_segments.hpp>

namespace shmwin::detail {

/// Appending, to one's own segment or any others.
///
/// A push claims its place by a compare-and-swap on the segment's `end`, after it has seen or made `committed`
/// cover that place. Neither word publishes data: the steps of the next collective call do that.
class appendable_segments : public growable_segments {
 public:
  using growable_segments::growable_segments;

  /// `parcels` may throw usage_error.
  void append(function_ref<std::span<const raw_parcel>()> parcels, call_site site, operation kind = operation::append) {
    const observed scope{comm_, kind, site};
    collective(kind, site, [&](node_call& x) {
      std::span<const raw_parcel> list;
      const bool ok = x.succeeds([&] {
        list = parcels();
        for (const raw_parcel& p : list) static_cast<void>(member_of(p.rank));
      });
      if (end_->watcher != nullptr) scope.update(particulars_of(list));
      if (!append_at_once(x, ok, list)) append_in_order(x, list);
    });
  }

  /// Appends `count` elements that `fill(std::byte*)` writes while the old blocks are still there. In between,
  /// `confer(const fault*)` is told whether the node had the memory, and throws an `agreed_fault` if any had not.
  template <class Confer, class Fill>
  void append_by(std::size_t count, operation kind, call_site site, Confer confer, Fill fill) {
    collective(kind, site, [&](node_call& x) {
      small_vector<std::size_t> sizes;
      const bool all_are_ready = collect_needs(x, sizes, count, own().size + count);
      next_state next = present_state();
      for (std::size_t i = 0; i < sizes.size(); ++i) sizes[i] += next.table[i].size;
      try {
        if (!all_are_ready || stable()) make_room(x, next, sizes[index(me_)], true);
      } catch (const agreed_fault& here) {
        confer(&here.why);
        throw;
      }
      try {
        confer(nullptr);
      } catch (const agreed_fault&) {
        finish(x, next);
        throw;
      }
      memory().space.invalidate_registrations();  // a push may have committed the pages that `fill` receives into
      fill(next.table[index(me_)].data + bytes(next.table[index(me_)].size));
      for (std::size_t i = 0; i < sizes.size(); ++i) next.table[i].size = sizes[i];
      finish(x, next);
    });
  }

  void push(int rank, byte_span data, call_site site) {
    const observed scope{comm_, operation::push, site, {rank, any_tag, data.size()}};
    const push_gate::passage passage{gate_};
    const int member = member_of(rank);
    const segment& s = table_[index(member)];
    const std::size_t count = data.size() / element_.size;
    comm_.self().require_open();
    if (!has_pushed_.load(std::memory_order_relaxed)) has_pushed_.store(true, std::memory_order_relaxed);
    std::atomic<std::size_t>& end = end_of(member);
    std::size_t before = end.load(std::memory_order_relaxed);
    do {
      require_within(record_of(member).most, before + count, member);
      if (record_of(member).committed.load(std::memory_order_acquire) < bytes(before + count)) [[unlikely]]
        commit_for_push(record_of(member), before + count);
    } while (!end.compare_exchange_weak(before, before + count, std::memory_order_relaxed));
    copy_bytes(s.data + bytes(before), data.data(), data.size());
  }

 protected:
  /// Any ranks may do this at once. Those that lose the race have committed the same pages.
  [[gnu::noinline]] void commit_for_push(segment_record& s, std::size_t size) const {
    for (std::size_t from = s.committed.load(std::memory_order_acquire); from < bytes(size);) {
      std::size_t to = std::min(bytes_ahead(s.base, size), bytes(s.most));
      try {
        commit_alone(s, {from, to});
      } catch (const memory_error&) {
        if (to == bytes(size)) throw;
        commit_alone(s, {from, to = bytes(size)});
      }
      const std::size_t charged = to - from;
      if (s.committed.compare_exchange_strong(from, to, std::memory_order_acq_rel))
        return memory().accounting().note_peak();
      memory().accounting().refund(charged);
    }
  }

 private:
  static particulars particulars_of(std::span<const raw_parcel> list) {
    particulars p{list.size() == 1 ? list.front().rank : no_rank};
    for (const raw_parcel& one : list) p.bytes += one.bytes.size();
    return p;
  }

  void commit_alone(segment_record& s, interval part) const {
    const interval pages = pages_of(s.base, part);
    memory().charge(part.size());
    try {
      memory().require_room(part.size(), std::min(part.size(), memory().kept_bytes_in(pages)));
      s.has_strays = true;
      memory().commit(pages, s.home);
    } catch (const memory_error&) {
      memory().accounting().refund(part.size());
      throw;
    }
  }

  /// So many elements for the segment of a member.
  struct share {
    std::size_t member, count;
  };

  /// What a member says in the first step.
  struct notice {
    share first;
    std::size_t ready;  ///< The size that its segment can have without a change.
    bool ok;
    bool has_more;
    bool written;
  };

  /// Keeps pushes off the next `count` elements of the caller's segment, by claiming those as a push does. That fails
  /// on every rank that has pushed since the window's last collective call, so if all succeed, no segment has pushes.
  [[nodiscard]] bool claim_tail(std::size_t count) const {
    std::size_t shown = own().size;
    return !stable() || (!has_pushed_.load(std::memory_order_relaxed) &&
                         end_of(me_).compare_exchange_strong(shown, shown + count, std::memory_order_relaxed));
  }

  /// Closes the gap before the pushes that came after the claim. For use between two steps.
  void give_up_tail(std::size_t count) const {
    const std::size_t later = end_of(me_).fetch_sub(count, std::memory_order_relaxed) - count - own().size;
    std::byte* const tail = own().data + bytes(own().size);
    if (later != 0) std::memmove(tail, tail + bytes(count), bytes(later));
  }

  /// The fast path. Nobody reads beyond a segment's size, so a rank that appends to its own segment within its capacity
  /// writes first, and then takes one step. If all ranks have done so, the append is complete. Data that lies in a
  /// window cannot be copied early, since the rank that writes it may not have arrived.
  bool append_at_once(node_call& x, bool ok, std::span<const raw_parcel> list) {
    const byte_span data = list.size() == 1 ? list.front().bytes : byte_span{};
    const std::size_t count = data.size() / element_.size;
    const bool can = ok && (list.empty() || (list.size() == 1 && list.front().rank == comm_.rank)) &&
                     own().size + count <= ready() && memory().space.slabs.around(data) == nullptr && claim_tail(count);
    if (can) copy_bytes(own().data + bytes(own().size), data.data(), data.size());
    const int target = ok && list.size() == 1 ? member_of(list.front().rank) : me_;
    const notice mine{{index(target), count}, ready(), ok, list.size() > 1, can};
    x.show(mine);
    bool all_written = true;
    bool any_written = false;
    for (int member = 0; member < member_count(); ++member) {
      const auto theirs = x.from<notice>(member);
      all_written = all_written && theirs.written;
      any_written = any_written || (theirs.written && theirs.first.count != 0);
    }
    if (all_written) {
      for (int member = 0; member < member_count(); ++member)
        table_[index(member)].size += x.from<notice>(member).first.count;
      return true;
    }
    if (stable()) {
      gate_.close();
      x.show(mine);
    }
    if (stable() && any_written) {
      if (can) give_up_tail(count);
      x.show(mine);
    }
    for (int member = 0; member < member_count(); ++member) {
      if (!x.from<notice>(member).ok) x.settle(member);
    }
    return false;
  }

  /// One step, in which each member shows the number of segments that it has data for, and then its share of each.
  void list_shares(node_call& x, std::span<const raw_parcel> list) const {
    small_vector<std::size_t> counts(table_.size(), 0);
    for (const raw_parcel& p : list) counts[index(member_of(p.rank))] += p.bytes.size() / element_.size;
    small_vector<share> shares{1, {}};
    for (std::size_t member = 0; member < counts.size(); ++member) {
      if (counts[member] != 0) shares.push_back({member, counts[member]});
    }
    shares[0].count = shares.size() - 1;
    x.show(bytes_of(std::span{shares}), (table_.size() + 1) * sizeof(share));
  }

  /// Every member works out the new sizes, and writes its own data after that of the members before it.
  void append_in_order(node_call& x, std::span<const raw_parcel> list) {
    next_state next = present_state();
    struct tally {
      std::size_t size;
      std::size_t ready;
      std::size_t own_end;  // where the caller writes next
    };
    small_vector<tally> tallies(table_.size());
    bool listed = false;
    for (int member = 0; member < member_count(); ++member) {
      listed = listed || x.from<notice>(member).has_more;
      tallies[index(member)] = {next.table[index(member)].size, x.from<notice>(member).ready, 0};
    }
    if (listed) list_shares(x, list);

    bool all_are_ready = true;
    for (int sender = 0; sender < member_count(); ++sender) {
      for (std::size_t i = 0; sender == me_ && i < tallies.size(); ++i) tallies[i].own_end = tallies[i].size;
      const std::byte* const shares = x.payload(sender) + (listed ? sizeof(share) : 0);
      for (std::size_t i = 0, count = listed ? x.from<share>(sender).count : 1; i < count; ++i) {
        const auto s = load<share>(shares + i * sizeof(share));
        all_are_ready = (tallies[s.member].size += s.count) <= tallies[s.member].ready && all_are_ready;
      }
    }
    if (!all_are_ready) make_room(x, next, tallies[index(me_)].size, true);
    for (const raw_parcel& p : list) {
      const std::size_t member = index(member_of(p.rank));
      copy_bytes(next.table[member].data + bytes(tallies[member].own_end), p.bytes.data(), p.bytes.size());
      tallies[member].own_end += p.bytes.size() / element_.size;
    }
    for (std::size_t i = 0; i < tallies.size(); ++i) next.table[i].size = tallies[i].size;
    finish(x, next);
  }
};

}  // namespace shmwin::detail
