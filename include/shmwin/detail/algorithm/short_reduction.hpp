#pragma once

#include <array>
#include <cstddef>

#include <shmwin/detail/algorithm/climbing_reduction.hpp>
#include <shmwin/detail/algorithm/reach.hpp>
#include <shmwin/detail/algorithm/reduction.hpp>
#include <shmwin/detail/comm/endpoint.hpp>
#include <shmwin/detail/copy/copy.hpp>

namespace shmwin::detail {

/// Reduces some elements within a node in one step: every member shows them, and combines for itself what it wants.
class short_reduction {
 public:
  /// Each member reads all the others' operands, so the limit falls as the node grows.
  [[nodiscard]] static bool suits(const comm_state& comm, const reduction& plan) {
    const std::size_t bytes = plan.bytes();
    if (plan.op.own_algorithm != nullptr) return false;
    if (bytes <= flag_line::capacity) return !climbing_reduction::suits(comm, plan);
    const std::size_t others = comm.members.size() - 1;
    if (plan.scatters()) return bytes - bytes / comm.members.size() <= channel::slot_size;
    return bytes <= longest_in_one_step(plan.all_exchange()) && bytes * others <= channel::slot_size;
  }

  short_reduction(const comm_state& comm, const reduction& plan) : short_reduction(comm, plan, {0, plan.count}) {}
  short_reduction(const comm_state& comm, const reduction& plan, interval elements)
      : steps_(comm.steps), plan_(plan), elements_(elements) {}

  /// The largest payload of any member.
  [[nodiscard]] std::size_t room() const {
    if (plan_.op.alignment > flag_line::alignment) return channel::slot_size;
    return (plan_.count - kept_by(0).size()) * plan_.op.size;
  }

  void write(std::byte* payload) const {
    if (plan_.scans() ? steps_.me() == steps_.size() - 1 : plan_.root == steps_.me()) return;  // nobody would read it
    const auto stage = [&](interval part) {
      steps_.writer(plan_.all_exchange())(payload, plan_.input(part).data(), plan_.input(part).size());
      payload += plan_.input(part).size();
    };
    const interval kept = kept_by(steps_.me());
    if (kept.empty()) return stage(elements_);
    stage({elements_.begin, kept.begin});
    stage({kept.end, elements_.end});
  }

  void meanwhile() const {
    if (plan_.all_exchange() && room() > flag_line::first_line) steps_.prefetch_slot(room());
  }

  [[nodiscard]] member_range sources() const {
    if (plan_.scans()) return {0, steps_.me() + 1};
    return {0, plan_.root == everyone || plan_.root == steps_.me() ? steps_.size() : 0, plan_.root == everyone};
  }

  void read(member_range sources, auto payload_of) const {
    const int me = steps_.me();
    const interval all_wanted = plan_.wanted(me, steps_.size());
    const interval wanted = all_wanted & elements_;
    if (wanted.empty()) return;
    std::byte* const out = plan_.out + (wanted.begin - all_wanted.begin) * plan_.op.size;
    const std::byte* const mine = plan_.input(wanted).data();
    const auto operand_of = [&](int member) {
      return payload_of(member) +
             (wanted.begin - elements_.begin - (member < me ? kept_by(member).size() : 0)) * plan_.op.size;
    };
    for (int m = 0; wanted.size() * plan_.op.size > line_size && m < std::min(sources.last, fan_in); ++m) {
      if (m != me) prefetch_start(operand_of(m), wanted.size() * plan_.op.size);
    }
    // An exclusive scan is an inclusive one of the initial value and the earlier ranks. Its output can hold the former.
    const bool is_cached = plan_.bytes() < streaming_threshold;
    const bool starts_in_output = is_cached && plan_.initial != nullptr;
    if (starts_in_output) repeat(out, plan_.initial, plan_.op.size, wanted.size());
    const auto operand = [&](int i) -> const std::byte* {
      if (starts_in_output) return i == 0 ? out : operand_of(i - 1);
      return i == me ? mine : operand_of(i);
    };
    if (is_cached && sources.last == 1) return copy_bytes(out, operand(0), wanted.size() * plan_.op.size);
    if (is_cached && sources.last == 2) return combine(plan_.op, out, operand(0), operand(1), wanted.size());
    std::array<const std::byte*, most_ranks_per_node> operands;
    for (int i = 0; i < sources.last; ++i) operands[index(i)] = operand(i);
    evaluate({plan_.in, out, plan_.count, plan_.op, plan_.kind, plan_.root, starts_in_output ? nullptr : plan_.initial},
             {operands.data(), index(sources.last)}, wanted.size());
  }

 private:
  /// The elements that a member leaves out of its payload, since it alone wants them.
  [[nodiscard]] interval kept_by(int member) const {
    return plan_.scatters() ? plan_.slice(member, steps_.size()) & elements_ : interval{};
  }

  [[gnu::noinline]] static void evaluate(const reduction& plan, operand_list operands, std::size_t length) {
    std::array<std::byte*, most_ranks_per_node> results;
    const output_writer write{plan.bytes()};
    plan.evaluate(operands, {results.data(), operands.size()}, plan.out, length, write);
    write.flush();
  }

  channel& steps_;
  const reduction& plan_;
  interval elements_;
};

}  // namespace shmwin::detail
