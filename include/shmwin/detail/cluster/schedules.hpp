#pragma once

#include <algorithm>
#include <cstddef>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/sync/channel.hpp>

namespace shmwin::detail {

// Who talks to whom between nodes. A network's latency is worth several messages, so rounds are wider than MPI's.

/// What a round and a message cost, as the bytes that a link would carry meanwhile: 1.6 and 0.5 us at 100 Gb/s. The
/// choices depend mostly on their ratio, which is much the same on slower networks.
inline constexpr std::size_t cost_of_round = 20000;
inline constexpr std::size_t cost_of_message = 6000;

/// The best radix for Bruck's algorithm among `count` participants, if each round moves its share of `bytes` again. In
/// round r each one talks to those at the distances j x radix^r, for j from 1 to radix - 1.
inline int radix_for(int count, std::size_t bytes = 0) {
  const auto cost_of = [&](int radix) {
    std::size_t cost = 0;
    for (std::size_t width = 1; width < index(count); width *= index(radix)) {
      const std::size_t peers = std::min(index(radix - 1), index(count - 1) / width);
      cost += cost_of_round + peers * cost_of_message + bytes / (peers + 1) * peers;
    }
    return cost;
  };
  if (count <= 4) return count;
  int best = count;
  std::size_t least = cost_of(count);
  for (int radix = 2; radix < std::min(count, 17); ++radix) {
    if (const std::size_t cost = cost_of(radix); cost < least) best = radix, least = cost;
  }
  return best;
}

/// One place in a tree whose root is position 0, and whose subtrees are ranges of positions, each headed by its first.
/// A parent has few children, so a series of calls flows through it as fast as through MPI's binomial tree.
class rooted_tree {
 public:
  static constexpr int usual_radix = 4;
  static constexpr int widest_usual_radix = usual_radix + 1;

  /// The radix is more than the usual one, up to `widest`, where that saves a level.
  rooted_tree(int count, int position, int widest = widest_usual_radix) : subtree{0, count} {
    while (levels(count, radix_) > levels(count, widest)) ++radix_;
    while (subtree.first != position) {
      parent = subtree.first;
      subtree = child((position - parent - 1) / child_size());
    }
  }

  [[nodiscard]] int children() const { return (subtree.last - subtree.first - 2 + child_size()) / child_size(); }

  [[nodiscard]] member_range child(int i) const {
    const int first = subtree.first + 1 + i * child_size();
    return {first, std::min(first + child_size(), subtree.last)};
  }

  int parent = -1;
  member_range subtree;

 private:
  static int levels(int count, int radix) { return count <= 1 ? 0 : 1 + levels((count - 2 + radix) / radix, radix); }

  [[nodiscard]] int child_size() const { return std::max((subtree.last - subtree.first - 2 + radix_) / radix_, 1); }

  int radix_ = usual_radix;
};

/// One participant's view of a level of the tree in which `fold` combines: a group of up to `fan_in` subtrees, of which
/// only the last can be smaller than `width`.
struct fold_level {
  fold_level(int participants, int caller, int subtree_size = 1)
      : count(participants),
        me(caller),
        width(subtree_size),
        group{me / width / fan_in * fan_in * width, 0},
        subtrees(std::min(fan_in, (count - group.first + width - 1) / width)),
        own(me / width % fan_in) {
    group.last = subtree(subtrees - 1).last;
  }

  [[nodiscard]] member_range subtree(int i) const {
    return {group.first + i * width, std::min(group.first + (i + 1) * width, count)};
  }

  [[nodiscard]] bool is_top() const { return group.last - group.first == count; }
  [[nodiscard]] fold_level above() const { return {count, me, width * fan_in}; }
  [[nodiscard]] fold_level below() const { return {count, me, width / fan_in}; }

  int count;
  int me;
  int width;
  member_range group;
  int subtrees;
  int own;  ///< The caller's subtree.
};

}  // namespace shmwin::detail
