#pragma once

#include <cstddef>

#include "harness.hpp"

/// While one lives, MPI's sends and receives behave towards windows as an RDMA transport does. They pin the pages of a
/// buffer, by `vmsplice`, and use those pages for that address until this process discards the range. Bytes in which a
/// pinned page differs from the window are those that a fabric would send wrongly, or receive into the wrong page.
class pinning_transport {
 public:
  struct counts {
    std::size_t send_hits = 0;  ///< Transfers that have used a page which was pinned before.
    std::size_t receive_hits = 0;
    std::size_t stale_send_bytes = 0;
    std::size_t stale_receive_bytes = 0;
  };

  /// For one rank of each process, on the windows of `world`. Without `has_memory_hooks` it never unpins a page.
  pinning_transport(const comm& world, bool has_memory_hooks);
  pinning_transport(const pinning_transport&) = delete;
  pinning_transport& operator=(const pinning_transport&) = delete;
  ~pinning_transport();

  [[nodiscard]] static counts get_counts();
};
