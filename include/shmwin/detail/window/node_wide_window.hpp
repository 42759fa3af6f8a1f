#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include <shmwin/detail/window/fixed_segments.hpp>

namespace shmwin::detail {

/// Runs `make`, which is collective over each node, as a stage of the call `c`. If it fails on one node, all ranks get
/// that error.
inline void on_every_node(const comm_state& comm, const call& c, function_ref<void()> make) {
  std::optional<fault> problem;
  try {
    make();
  } catch (const error&) {
    if (!comm.spans_nodes() || comm.self().failed()) throw;
    problem = fault::current();
  }
  if (comm.spans_nodes()) perform(comm, c, [&] { comm.wait(agree(comm, problem ? &*problem : nullptr)); });
}

inline std::unique_ptr<fixed_segments> window_on_every_node(const comm_state& comm, const call& c,
                                                            const element_kind& element, std::size_t count,
                                                            initialiser initialise) {
  std::unique_ptr<fixed_segments> made;
  on_every_node(comm, c,
                [&] { made = std::make_unique<fixed_segments>(comm, element, count, initialise, c.site, c.kind); });
  return made;
}

}  // namespace shmwin::detail
