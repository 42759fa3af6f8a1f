#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include <shmwin/detail/algorithm/reduction.hpp>
#include <shmwin/detail/cluster/request_batch.hpp>
#include <shmwin/detail/cluster/schedules.hpp>

namespace shmwin::detail {

// A reduction of short data among some participants, in one round for each level of the tree of `fold`. In such plans a
// root is a participant, a scattered result has a block for each rank that a participant stands for, and the result of
// a scan is the combination of those before the caller, which the first does not get.

/// The elements of a scattered result that participant `i` begins with.
inline std::size_t first_block_of(const participants& among, const reduction& plan, int i) {
  return plan.count / index(among.comm.size()) * index(among.ranks_before(i));
}

/// How the total of one subtree, which all its members have, reaches the rest of its group. Each member sends it to up
/// to `fan_in` others, which is all unless it is a small last subtree. Then they pass it on in the same way.
class spreading {
 public:
  spreading(const fold_level& level, int subtree)
      : first_(level.group.first),
        count_(level.group.last - first_),
        start_(level.subtree(subtree).first - first_),
        sources_(level.subtree(subtree).last - first_ - start_),
        position_((level.me - first_ - start_ + count_) % count_) {}

  [[nodiscard]] int source() const {
    const int target = position_ - sources_;
    return participant_at(target / (fan_in * sources_) * sources_ + target % sources_);
  }

  void for_each_target(auto visit) const {
    const int first = sources_ + position_ / sources_ * fan_in * sources_ + position_ % sources_;
    for (int position = first; position < std::min(count_, first + fan_in * sources_); position += sources_)
      visit(participant_at(position));
  }

 private:
  [[nodiscard]] int participant_at(int position) const { return first_ + (start_ + position) % count_; }

  int first_;
  int count_;
  int start_;
  int sources_;
  int position_;  // counted round the group from the subtree's first
};

/// At each level every participant gets the totals of all subtrees of its group, and combines them for itself.
inline task reduce_by_exchange(participants among, reduction plan) {
  const std::size_t bytes = plan.bytes();
  std::vector<heap_bytes> rooms;
  small_vector<const std::byte*> earlier;  // the totals of those before the caller, the nearest first
  std::byte* total = plan.in;
  request_batch batch{among};
  for (fold_level level{among.size, among.me};; level = level.above()) {
    std::byte* const room = rooms.emplace_back(index(level.subtrees) * bytes, plan.op.alignment).data();
    const bool only_forwards = plan.scans() && level.is_top();
    // The result of a scan begins with the total of the first subtree.
    const auto slot = [&](int subtree) {
      return byte_span{only_forwards && subtree == 0 ? plan.out : room + index(subtree) * bytes, bytes};
    };
    const int last = level.subtrees - 1;
    spreading{level, level.own}.for_each_target([&](int to) {
      if (!only_forwards || to > among.me) batch.send(to, {total, bytes});
    });
    // The last subtree's total may be passed on by one that has already sent its own.
    for (int i = 1; i <= level.subtrees; ++i) {
      const int other = i <= last ? (level.own + last - i) % last : last;
      if (other != level.own && (!only_forwards || other < level.own))
        batch.receive(spreading{level, other}.source(), slot(other));
    }
    co_await batch;
    if (level.own != last && !only_forwards)
      spreading{level, last}.for_each_target([&](int to) { batch.send(to, slot(last)); });
    co_await batch;

    for (int other = level.own - 1; plan.scans() && other >= 0; --other) earlier.push_back(slot(other).data());
    if (only_forwards) break;
    const bool takes_blocks = plan.scatters() && level.is_top();
    const interval wanted{takes_blocks ? first_block_of(among, plan, among.me) : 0,
                          takes_blocks ? first_block_of(among, plan, among.me + 1) : plan.count};
    std::array<const std::byte*, fan_in> operands{};
    for (int i = 0; i <= last; ++i)
      operands[index(i)] = (i == level.own ? total : slot(i).data()) + wanted.begin * plan.op.size;
    total = level.is_top() ? plan.out : slot(level.own).data();
    fold(plan.op, {operands.data(), index(level.subtrees)}, {&total, 1}, wanted.size());
    if (level.is_top()) break;
  }
  if (earlier.size() == 1) copy_bytes(plan.out, earlier[0], bytes);
  for (std::size_t i = earlier.size(); i > 1; --i)
    combine(plan.op, plan.out, i == earlier.size() ? earlier.back() : plan.out, earlier[i - 2], plan.count);
}

}  // namespace shmwin::detail
