#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include <shmwin/detail/cluster/rooted_reduction.hpp>
#include <shmwin/detail/cluster/whole_reduction.hpp>

namespace shmwin::detail {

/// Sending whole operands to a group takes one round where sharing them out takes two, but each member gets several.
inline bool suits_whole_operands(std::size_t bytes, int group) { return bytes * index(group - 2) <= 2 * cost_of_round; }

/// A reduction of long data among some participants, in which each sends it about twice. Its plans and its bits are
/// those of `reduce_by_exchange`.
///
/// The total of a subtree is shared out evenly among its participants. On the way up the tree of `fold`, each one gets
/// its share of the group's total from those who hold the same elements of the subtrees' totals. On the way down the
/// results take the same paths back.
class split_reduction {
 public:
  /// The output of a scan must not be its input.
  static task run(participants among, reduction plan) {
    split_reduction self{among, plan};
    fold_level level{among.size, among.me};
    for (;; level = level.above()) {
      self.send_operands(level);
      co_await self.batch_;
      self.combine_operands(level);
      if (level.is_top()) break;
    }
    for (; !plan.scatters(); level = level.below()) {
      self.send_results(level);
      co_await self.batch_;
      if (level.width == 1) break;
    }
  }

 private:
  /// The caller's share of each subtree's total, at one level.
  struct stage {
    heap_bytes room;
    std::array<std::byte*, fan_in> operands;
  };

  split_reduction(const participants& among, const reduction& plan)
      : among_(among),
        plan_(plan),
        unit_(plan.scatters() ? 1 : divide_up(shortest_share, plan.op.size)),
        total_(plan.in),
        spare_output_(plan.out == nullptr ? heap_bytes{plan.bytes(), plan.op.alignment} : heap_bytes{}),
        out_(plan.out != nullptr ? plan.out : spare_output_.data()),
        batch_(among) {}

  static constexpr std::size_t shortest_share = 256;  // bytes; so that a small subtree does not send to a large job

  [[nodiscard]] std::size_t boundary(member_range among, int i) const {
    const std::size_t count = index(among.last - among.first);
    if (plan_.scatters() && count == index(among_.size)) return first_block_of(among_, plan_, i);
    return std::min(plan_.count, divide_up(plan_.count, unit_) * index(i - among.first) / count * unit_);
  }

  [[nodiscard]] interval share(member_range among, int i) const { return {boundary(among, i), boundary(among, i + 1)}; }

  /// Calls `visit(participant, common elements)` for those of `among` whose shares overlap `elements`.
  void for_each_holder(member_range among, interval elements, auto visit) const {
    int i = among.first;
    for (int end = among.last; i < end;) {
      const int middle = i + (end - i) / 2;
      boundary(among, middle + 1) <= elements.begin ? i = middle + 1 : end = middle;
    }
    for (; i < among.last && boundary(among, i) < elements.end; ++i) {
      if (const interval common = share(among, i) & elements; !common.empty()) visit(i, common);
    }
  }

  /// The bytes of some elements, in a buffer that begins with element `first`.
  [[nodiscard]] byte_span bytes_of(interval elements, std::byte* buffer, std::size_t first = 0) const {
    return {buffer + (elements.begin - first) * plan_.op.size, elements.size() * plan_.op.size};
  }

  /// Where shares are short by the top level, every subtree combines them for itself, which saves a round.
  [[nodiscard]] bool is_repeated(const fold_level& level) const {
    return level.is_top() && level.width > 1 && level.count % level.width == 0 && plan_.all_exchange() &&
           !plan_.scatters() && suits_whole_operands(plan_.bytes() / index(level.width), level.subtrees);
  }

  /// The caller's share of the group's total.
  [[nodiscard]] interval own_share(const fold_level& level) const {
    return share(is_repeated(level) ? level.subtree(level.own) : level.group, level.me);
  }

  void send_operands(const fold_level& level) {
    const interval held = share(level.subtree(level.own), level.me);
    const interval mine = own_share(level);
    const std::size_t bytes = mine.size() * plan_.op.size;
    stage& s = stages_.emplace_back(stage{heap_bytes{index(level.subtrees + 1) * bytes, plan_.op.alignment}, {}});
    for (int i = 0; i < level.subtrees; ++i) {
      std::byte*& operand = s.operands[index(i)] = s.room.data() + index(i + 1) * bytes;
      for_each_holder(level.subtree(i), mine, [&](int from, interval common) {
        const byte_span place = bytes_of(common, operand, mine.begin);
        if (from != level.me) return batch_.receive(from, place);
        std::byte* const own = bytes_of(common, total_, held.begin).data();
        common == mine ? void(operand = own) : copy_bytes(place.data(), own, place.size());
      });
    }
    const auto send = [&](int to, interval common) {
      if (to != level.me) batch_.send(to, bytes_of(common, total_, held.begin));
    };
    if (!is_repeated(level)) return for_each_holder(level.group, held, send);
    for (int i = 0; i < level.subtrees; ++i) for_each_holder(level.subtree(i), held, send);
  }

  void combine_operands(const fold_level& level) {
    if (level.is_top() && plan_.scans()) return;
    const interval mine = own_share(level);
    total_ =
        level.is_top() ? bytes_of(mine, out_, plan_.scatters() ? mine.begin : 0).data() : stages_.back().room.data();
    fold(plan_.op, {stages_.back().operands.data(), index(level.subtrees)}, {&total_, 1}, mine.size());
  }

  [[nodiscard]] bool wants_result(member_range among) const {
    if (plan_.scans()) return among.first != 0;
    return plan_.root == everyone || (among.first <= plan_.root && plan_.root < among.last);
  }

  /// The caller's share of the group's result lies in the output. In a scan that is the combination of those before the
  /// group, and each subtree gets that of those before it.
  void send_results(const fold_level& level) {
    const interval mine = own_share(level);
    const std::size_t bytes = mine.size() * plan_.op.size;
    const stage& s = stages_[stages_.size() - ++levels_done_];
    if (is_repeated(level)) return;
    if (plan_.scans()) prefixes_ = heap_bytes{index(level.subtrees) * bytes, plan_.op.alignment};
    std::byte* result = bytes_of(mine, out_).data();
    for (int i = 0; i < level.subtrees; ++i) {
      if (plan_.scans() && wants_result(level.subtree(i))) {
        std::byte* const before = std::exchange(result, prefixes_.data() + index(i) * bytes);
        if (i == 0) {
          copy_bytes(result, before, bytes);
        } else if (wants_result(level.subtree(i - 1))) {
          combine(plan_.op, result, before, s.operands[index(i - 1)], mine.size());
        } else {
          result = s.operands[0];
        }
      }
      if (!wants_result(level.subtree(i))) continue;
      for_each_holder(level.subtree(i), mine, [&](int to, interval common) {
        const byte_span part = bytes_of(common, result, mine.begin);
        to != level.me ? batch_.send(to, part) : copy_bytes(bytes_of(common, out_).data(), part.data(), part.size());
      });
    }
    if (!wants_result(level.subtree(level.own))) return;
    for_each_holder(level.group, share(level.subtree(level.own), level.me), [&](int from, interval common) {
      if (from != level.me) batch_.receive(from, bytes_of(common, out_));
    });
  }

  const participants& among_;
  const reduction& plan_;
  const std::size_t unit_;
  std::byte* total_;  // the caller's share of its subtree's
  heap_bytes spare_output_;
  std::byte* const out_;
  std::vector<stage> stages_;
  std::size_t levels_done_ = 0;  // on the way down
  heap_bytes prefixes_;
  request_batch batch_;
};

/// In bytes. A bound on the pieces of a long call bounds its memory, and lets a piece stay in the cache; but shares
/// should not get short.
inline std::size_t longest_piece_among(const participants& among) {
  return std::clamp<std::size_t>(index(among.size) << 19U, 1U << 20U, 1U << 22U);
}

/// A reduction among some participants.
inline task reduce_among(const participants& among, const reduction& plan) {
  const bool is_short = suits_whole_operands(plan.bytes(), std::min(among.size, fan_in)) &&
                        (!plan.all_exchange() || plan.bytes() <= 3 * cost_of_round);
  if (plan.scatters() ? plan.bytes() > 1024 : !is_short) return split_reduction::run(among, plan);
  return plan.root == everyone ? reduce_by_exchange(among, plan) : rooted_reduction::run(among, plan);
}

}  // namespace shmwin::detail
