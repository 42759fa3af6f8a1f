#pragma once

#include <shmwin/detail/algorithm/cluster_algorithms.hpp>
#include <shmwin/detail/base/call_site.hpp>
#include <shmwin/detail/comm/observed.hpp>
#include <shmwin/detail/sync/overlap_check.hpp>

namespace shmwin::detail {

// How a rank enters a blocking collective call, and how it backs out of one whose arguments are bad.

[[gnu::noinline]] inline void enter_across_nodes(const comm_state& comm, const call& c) {
  const comm_state& node = comm.owner.node;
  comm.self().count_network_call();
  if (node.size() > 1) {
    node.take_channel();
    node.steps.begin(c);
    if (c.in_windows != nullptr) require_no_overlap(node.steps, *c.in_windows);
    take_step(node.steps, empty_step{node.steps.size()});
  }
  comm.take_channel();
  comm.steps.begin(c);
  if (task first = cluster_of(comm).enter(comm, c)) comm.wait(std::move(first));
}

/// `perform` for a communicator of one node.
template <class Body>
void perform_within_node(const comm_state& comm, const call& c, Body&& body) {
  comm.take_channel();
  try {
    comm.steps.begin(c);
    if (c.in_windows != nullptr) require_no_overlap(comm.steps, *c.in_windows);
    body();
  } catch (...) {
    leave_call(comm.self());
  }
}

/// Runs `body`, which takes its steps on the communicator's channel, as the blocking call `c`.
template <class Body>
void perform(const comm_state& comm, const call& c, Body&& body) {
  if (!comm.spans_nodes()) return perform_within_node(comm, c, body);
  comm.self().check();
  try {
    enter_across_nodes(comm, c);
    body();
  } catch (...) {
    leave_call(comm.self());
  }
}

[[gnu::noinline]] inline task barrier_once_entered(const comm_state& comm) {
  return comm.spans_nodes() ? cluster_of(comm).barrier(comm) : as_task(node_barrier(comm.steps));
}

[[gnu::flatten]] inline void perform_barrier(const comm_state& comm, const call& c) {
  perform(comm, c, [&] {
    comm.spans_nodes() ? comm.wait(barrier_once_entered(comm)) : take_step(comm.steps, empty_step{comm.steps.size()});
  });
}

/// The usage_error that is being handled, with the rank and the call in front.
[[gnu::cold]] inline fault objection_to(const comm_state& comm, const call& c) {
  return fault::of(fault_kind::usage, text({c.nonblocking ? "i" : "", name_of(c.kind), " on rank ", comm.rank, " at ",
                                            line_of(c.site), ": ", fault::current().message.data()}));
}

/// What a rank calls in place of `c` if it finds its arguments bad. If all ranks do, the calls match and the ranks
/// can go on. If only some do, the others find the mismatch, and the ranks fail with the reason for the refusal.
inline call refusal_of(const call& c) {
  call refusal{c.kind, c.site};
  refusal.on_node = c.on_node;
  refusal.nonblocking = c.nonblocking;
  refusal.refused = true;
  return refusal;
}

/// For the handler of a usage_error in the arguments of the blocking call `c`.
[[noreturn, gnu::cold, gnu::noinline]] inline void refuse(const comm_state& comm, call c) {
  require_between_calls();
  const fault why = objection_to(comm, c);
  try {
    comm.owner.node.take_channel();
    comm.owner.node.steps.explain_refusal(why);
    perform(comm, refusal_of(c), [&] { comm.wait(barrier_once_entered(comm)); });
  } catch (const error&) {  // the ranks have failed; the bad argument is the better message
    why.rethrow();
  }
  why.rethrow();
}

}  // namespace shmwin::detail
