#pragma once

#include <cstddef>
#include <memory>

#include <shmwin/detail/collective/execute.hpp>
#include <shmwin/detail/window/node_wide_window.hpp>

// Calls on a fixed window that stands for one array on each node.
namespace shmwin::detail {

inline std::unique_ptr<fixed_segments> make_array_on_every_node(const comm_state& comm, const element_kind& element,
                                                                std::size_t count, initialiser initialise,
                                                                call_site site) {
  const observed scope{comm, operation::make_node_array, site, {.bytes = count * element.size}};
  call what = comm.call_of(operation::make_node_array, site);
  what.element = element.name;
  what.length = count;
  perform_barrier(comm, what);
  const interval own = even_part(count, index(comm.owner.node.rank), comm.members.size());
  std::unique_ptr<fixed_segments> made = window_on_every_node(comm, what, element, own.size(), initialise);
  made->node_array_number = ++comm.owner.node_array_count;
  return made;
}

/// Makes the call `what`, in which `work(the array's bytes)` is the task between nodes. `table` is null for an empty
/// window.
inline void use_node_array(const comm_state& comm, call what, const fixed_segments* table, const element_kind& element,
                           function_ref<task(byte_span)> work) {
  const byte_span all = table != nullptr ? byte_span{table->data(), table->size() * element.size} : byte_span{};
  const observed scope{comm, what.kind, what.site, {has_root(what.kind) ? what.root : no_rank, any_tag, all.size()}};
  try {
    if (has_root(what.kind)) comm.ranks.require(what.root, "root");
    if (table == nullptr || &table->communicator().owner != &comm.owner)
      raise<usage_error>({"the window is empty, or was not made on this communicator"});
  } catch (const usage_error&) {
    refuse(comm, what);
  }
  what.element = element.name;
  what.length = table->size();
  // Nodes may have made different numbers of windows, so only the members of one can compare those.
  what.initial = table->number();
  if (comm.spans_nodes()) {
    node_call::run(comm, what, [](node_call& x) { x.barrier(); });
    what.initial = table->node_array_number;
  }
  perform(comm, what, [&] {
    if (comm.spans_nodes()) comm.wait(work(all));
    comm.wait(as_task(node_barrier(comm.steps)));
  });
}

}  // namespace shmwin::detail
