#pragma once

#include <cstddef>

#include <shmwin/detail/base/label.hpp>
#include <shmwin/growth.hpp>

namespace shmwin::detail {

/// A growth policy with its type erased.
struct growth_rule {
  const label* name;
  std::size_t (*next_capacity)(const void* policy, std::size_t capacity, std::size_t needed);  ///< Null if stable.
  const void* policy;
  std::size_t most;  ///< If stable.
};

/// The rule refers to `policy`.
template <growable Growth>
growth_rule rule_of(const Growth& policy) {
  if constexpr (stable_growth<Growth>) {
    return {&label_of<Growth>, nullptr, nullptr, policy.max};
  } else {
    const auto next = [](const void* erased, std::size_t capacity, std::size_t needed) -> std::size_t {
      return static_cast<const Growth*>(erased)->next_capacity(capacity, needed);
    };
    return {&label_of<Growth>, next, &policy, 0};
  }
}

}  // namespace shmwin::detail
