#pragma once

#include <algorithm>
#include <cstddef>

#include <shmwin/detail/algorithm/short_reduction.hpp>
#include <shmwin/detail/algorithm/sliced_reduction.hpp>
#include <shmwin/detail/progress/task.hpp>

namespace shmwin::detail {

/// A reduction among the members of the caller's node.
inline task reduce_within_node(const comm_state& comm, reduction plan) {
  if (short_reduction::suits(comm, plan)) {
    co_await stepper{comm.steps, short_reduction{comm, plan}};
    co_return;
  }
  if (climbing_reduction::suits(comm, plan)) {
    co_await climbing_reduction::run(comm.steps, plan);
    co_return;
  }
  sliced_reduction sliced{comm, plan};
  if (plan.bytes() > longest_staged) co_await sliced.compare_addresses();

  // Between two members, staging whole operands moves as many bytes as staging slices, in half the steps.
  const bool worth_slicing = comm.members.size() > 2 || plan.scatters() || sliced.reads_in_place();
  if (sliced.writes_in_place() || (worth_slicing && sliced.can_stage())) {
    co_await sliced.run();
    co_return;
  }
  const std::size_t piece_bytes = std::clamp<std::size_t>(plan.bytes() / 4, longest_staged * 3 / 4, channel::slot_size);
  const std::size_t length = even_piece(plan.count, std::max<std::size_t>(piece_bytes / plan.op.size, 1), 16);
  const auto piece = [&](std::size_t at) {
    return short_reduction{comm, plan, interval{0, plan.count}.part(at, length)};
  };
  channel& steps = comm.steps;
  std::size_t at = 0;
  std::byte* ahead = nullptr;
  const auto fill = [&] {
    if (ahead == nullptr) piece(at).write(steps.slot(steps.me()));
  };
  const auto fill_ahead = [&] {
    ahead = plan.all_exchange() && at + length < plan.count ? steps.next_slot() : nullptr;
    if (ahead != nullptr) piece(at + length).write(ahead);
  };
  for (const slot_step step{piece(0).sources(), fill, fill_ahead}; at < plan.count; at += length) {
    co_await stepper{steps, step};
    piece(at).read(step.from, [&](int member) { return steps.slot(member); });
  }
}

}  // namespace shmwin::detail
