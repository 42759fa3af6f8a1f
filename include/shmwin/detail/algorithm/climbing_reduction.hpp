#pragma once

#include <cstddef>

#include <shmwin/detail/algorithm/reduction.hpp>
#include <shmwin/detail/comm/endpoint.hpp>
#include <shmwin/detail/copy/copy.hpp>
#include <shmwin/detail/progress/task.hpp>

namespace shmwin::detail {

/// On a tree, operands that fit beside a flag are combined on the way up, so that a member reads log p flag lines.
/// A climb makes all members wait, so a root that has few others reads their flag lines itself.
struct climbing_reduction {
  [[nodiscard]] static bool suits(const comm_state& comm, const reduction& plan) {
    return comm.steps.is_tree() && plan.bytes() <= flag_line::capacity && plan.op.alignment <= flag_line::alignment &&
           !plan.scans() && (plan.root == everyone || comm.steps.size() > fan_in * fan_in);
  }

  static task run(channel& steps, reduction plan) {
    co_await [&] { return steps.open(plan.bytes()); };
    steps.post([&](std::byte* payload) { copy_bytes(payload, plan.in, plan.bytes()); });
    const interval wanted = plan.wanted(steps.me(), steps.size());
    const auto combine = [&](operand_list partial, std::byte* relay) {
      if (relay != nullptr) {
        fold_tile(plan.op, partial, 0, relay, plan.count);
      } else if (!wanted.empty()) {
        fold_tile(plan.op, partial, wanted.begin * plan.op.size, plan.out, wanted.size());
      }
    };
    co_await [&] { return steps.climb(combine); };
  }
};

}  // namespace shmwin::detail
