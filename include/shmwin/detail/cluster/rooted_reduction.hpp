#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include <shmwin/detail/algorithm/reduction.hpp>
#include <shmwin/detail/cluster/request_batch.hpp>
#include <shmwin/detail/cluster/schedules.hpp>

namespace shmwin::detail {

/// A reduction of short data to one participant. It climbs a tree of aligned ranges, which may be narrower than that of
/// `fold`. So what a range passes up is a list of totals: those of the largest subtrees of `fold` that lie in it.
///
/// A series of calls overlaps, since the root only receives, and only at the top: subtrees that contain it are left for
/// it to combine.
class rooted_reduction {
 public:
  static task run(participants among, reduction plan) {
    const int radix = plan.bytes() <= 512 ? rooted_tree::usual_radix : fan_in;
    rooted_reduction self{among, plan};
    byte_span totals = plan.input({0, among.me == plan.root ? 0 : plan.count});
    request_batch batch{among};
    for (int width = 1; width < among.size; width *= radix) {
      const member_range group = self.range_of(among.me, width * radix);
      const bool is_top = width * radix >= among.size;
      const int target = is_top ? plan.root : self.holder_of(group);
      if (among.me != target) {
        const member_range own = self.range_of(among.me, width);
        if (among.me == self.holder_of(own) && self.count_totals(own) != 0) batch.send(target, totals);
        co_await batch;
        continue;
      }
      self.operands_.reset(0);
      for (int first = group.first; first < group.last; first += width) {
        const member_range part = self.range_of(first, width);
        const int holder = self.holder_of(part);
        const std::size_t count = self.count_totals(part);
        const byte_span list = holder == among.me ? totals : self.room_for(count);
        if (holder != among.me && count != 0) batch.receive(holder, list);
        for (std::size_t i = 0; i < count; ++i) self.operands_.push_back(list.data() + i * plan.bytes());
      }
      co_await batch;
      totals = self.combine_totals(group, width, is_top);
    }
  }

 private:
  rooted_reduction(const participants& among, const reduction& plan) : count_(among.size), plan_(plan) {
    while (top_width_ < count_) top_width_ *= fan_in;
  }

  [[nodiscard]] member_range range_of(int member, int width) const {
    return {member / width * width, std::min(member / width * width + width, count_)};
  }

  [[nodiscard]] int holder_of(member_range r) const {
    return r.first == plan_.root && r.first + 1 < r.last ? r.first + 1 : r.first;
  }

  [[nodiscard]] bool has_total(member_range r, member_range subtree) const {
    return r.first <= subtree.first && subtree.last <= r.last &&
           (plan_.root < subtree.first || plan_.root >= subtree.last);
  }

  /// Calls `visit(first, width)` for the subtrees whose totals `r` passes up.
  void for_each_total(member_range r, int first, int width, function_ref<void(int, int)> visit) const {
    const member_range subtree = range_of(first, width);
    if (subtree.last <= r.first || r.last <= subtree.first) return;
    if (has_total(r, subtree)) return visit(first, width);
    for (; width > 1 && first < subtree.last; first += width / fan_in) for_each_total(r, first, width / fan_in, visit);
  }

  [[nodiscard]] std::size_t count_totals(member_range r) const {
    std::size_t count = 0;
    for_each_total(r, 0, top_width_, [&](int /*first*/, int /*width*/) { ++count; });
    return count;
  }

  byte_span room_for(std::size_t totals) {
    return {rooms_.emplace_back(totals * plan_.bytes(), plan_.op.alignment).data(), totals * plan_.bytes()};
  }

  /// The operands are the totals of the group's parts, which are `part_width` wide. Returns the group's own.
  byte_span combine_totals(member_range group, int part_width, bool is_top) {
    next_ = 0;
    if (is_top) return total_of(0, top_width_, part_width, plan_.out), byte_span{};
    const byte_span list = room_for(count_totals(group));
    std::byte* to = list.data();
    for_each_total(group, 0, top_width_, [&](int first, int width) {
      copy_bytes(to, total_of(first, width, part_width, to), plan_.bytes());
      to += plan_.bytes();
    });
    return list;
  }

  /// Uses up the next operands. If they must be combined, the total goes to `room`, or to new room if that is null.
  const std::byte* total_of(int first, int width, int part_width, std::byte* room = nullptr) {
    const member_range subtree = range_of(first, width);
    if (has_total(range_of(first, part_width), subtree)) return operands_[next_++];
    if (width == 1) return plan_.in;
    std::array<const std::byte*, fan_in> children{};
    std::size_t count = 0;
    for (; first < subtree.last; first += width / fan_in)
      children[count++] = total_of(first, width / fan_in, part_width);
    if (room == nullptr) room = room_for(1).data();
    fold(plan_.op, {children.data(), count}, {&room, 1}, plan_.count);
    return room;
  }

  const int count_;
  const reduction& plan_;
  int top_width_ = 1;
  std::vector<heap_bytes> rooms_;
  small_vector<const std::byte*> operands_;
  std::size_t next_ = 0;
};

}  // namespace shmwin::detail
