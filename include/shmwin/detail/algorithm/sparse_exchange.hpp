#pragma once

#include <cstddef>
#include <cstdint>

#include <shmwin/detail/algorithm/transfer.hpp>
#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/base/small_vector.hpp>

namespace shmwin::detail {

/// A transfer between nodes that lists only the parts which exist, so that it costs its neighbours and not the job.
/// First the parts are announced, and the short ones travel with that. Then the receivers say where each is to go, and
/// they are delivered.
struct sparse_exchange {
  struct arrival {
    int rank;
    std::size_t length;
    const std::byte* data;       ///< Null if it has not come with its announcement.
    std::byte* place = nullptr;  ///< Where it is to go.
  };

  explicit sparse_exchange(const transfer& plan) : from(plan.from), to(plan.to), personal(plan.personal) {}

  const int from;
  const int to;
  const bool personal;

  small_vector<raw_parcel> outgoing;  ///< By rank. If they are not `personal`, there is at most one, for `to`.
  small_vector<arrival> incoming;     ///< By rank.
  std::uint64_t word = 0;  ///< Announcing replaces it by its sum over the senders, unless there is one receiver.

  // What delivering needs to know of the announcements.
  std::size_t longest_carried = 0;
  bool has_long_near_parts = false;
  small_vector<std::byte> carried;
};

}  // namespace shmwin::detail
