#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <string_view>

namespace shmwin {

/// Where a call stands in the program. Every call takes one as its last argument, which defaults to the caller's.
using call_site = std::source_location;

/// The calls of the library. A non-blocking call has the value of its blocking form.
enum class operation : std::uint8_t {
  barrier,
  broadcast,
  reduce,
  allreduce,
  inclusive_scan,
  exclusive_scan,
  reduce_scatter,
  min_max_sum,
  exact_sum,
  gather,
  allgather,
  scatter,
  alltoall,
  gatherv,
  allgatherv,
  scatterv,
  alltoallv,
  broadcastv,
  split,
  make_window,
  sync,
  repartition,
  append,
  reserve,
  resize,
  shrink_to_fit,
  push,
  replicate,
  destroy_window,
  make_node_array,
  allreduce_nodes,
  broadcast_nodes,
  make_halo,
  exchange,
  accumulate,
  send,
  recv,
  sendrecv,
  probe,
  claim,
  wait,
  test,
  cancel,
  leave,  ///< The end of a rank's body in `run`.
};

/// How many values `operation` has.
inline constexpr std::size_t operation_count = static_cast<std::size_t>(operation::leave) + 1;

/// The name of the function that performs `op`.
[[nodiscard]] constexpr std::string_view name_of(operation op) {
  constexpr std::array<std::string_view, operation_count> names{"barrier",
                                                                "broadcast",
                                                                "reduce",
                                                                "allreduce",
                                                                "inclusive_scan",
                                                                "exclusive_scan",
                                                                "reduce_scatter",
                                                                "min_max_sum",
                                                                "exact_sum",
                                                                "gather",
                                                                "allgather",
                                                                "scatter",
                                                                "alltoall",
                                                                "gatherv",
                                                                "allgatherv",
                                                                "scatterv",
                                                                "alltoallv",
                                                                "broadcastv",
                                                                "split",
                                                                "make_window",
                                                                "sync",
                                                                "repartition",
                                                                "append",
                                                                "reserve",
                                                                "resize",
                                                                "shrink_to_fit",
                                                                "push",
                                                                "replicate",
                                                                "destroy_window",
                                                                "make_node_array",
                                                                "allreduce_nodes",
                                                                "broadcast_nodes",
                                                                "make_halo",
                                                                "exchange",
                                                                "accumulate",
                                                                "send",
                                                                "recv",
                                                                "sendrecv",
                                                                "probe",
                                                                "claim",
                                                                "wait",
                                                                "test",
                                                                "cancel",
                                                                "leave"};
  static_assert(names.back() == "leave");
  return names[static_cast<std::size_t>(op)];
}

}  // namespace shmwin
