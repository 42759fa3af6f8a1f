#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include <shmwin/backend/mpi/calls.hpp>
#include <shmwin/backend/mpi/tags.hpp>
#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/base/heap_bytes.hpp>
#include <shmwin/detail/base/spin_lock.hpp>
#include <shmwin/detail/copy/copy.hpp>
#include <shmwin/detail/host/network.hpp>

namespace shmwin::detail::mpi {

/// Carries packets between nodes, on one MPI communicator. Each thread has its own tag and its own requests.
///
/// No MPI message exceeds `max_fragment_size`, which is below the eager limit of the MPIs in use. So a send completes
/// without a receive. A fragment of exactly that size is followed by another of the same packet.
class packet_transport {
 public:
  struct arrival {
    int process = MPI_PROC_NULL;
    byte_span bytes;  ///< Empty if no packet has come.
  };

  packet_transport(MPI_Comm comm, const tag_plan& tags) : comm_(comm), tags_(tags), threads_(index(tags.threads())) {}

  /// Returns a ticket for `is_sent`. The packet is shorter than two fragments.
  network::ticket post(int thread, int to_process, int to_thread, byte_span head, byte_span payload) {
    thread_state& local = threads_[index(thread)];
    if (local.pending.size() >= local.next_sweep) sweep(local);
    const std::size_t size = head.size() + payload.size();
    transfer started{heap_bytes{size}};
    std::ranges::copy(payload, std::ranges::copy(head, started.buffer.data()).out);
    {
      const std::scoped_lock guard{fragment_lock_};
      for (std::size_t offset = 0; offset <= size; offset += max_fragment_size) {
        SHMWIN_MPI(MPI_Isend, started.buffer.data() + offset,
                   static_cast<int>(std::min(max_fragment_size, size - offset)), MPI_BYTE, to_process,
                   tags_.packets(to_thread), comm_, &started.requests.at(offset / max_fragment_size));
        balance_.fetch_add(1, std::memory_order_relaxed);
      }
    }
    return started.is_complete() ? 0 : keep(local, std::move(started));
  }

  [[nodiscard]] bool is_sent(int thread, network::ticket number) {
    std::map<network::ticket, transfer>& pending = threads_[index(thread)].pending;
    const auto found = pending.find(number);
    if (found == pending.end()) return true;
    if (!found->second.is_complete()) return false;
    pending.erase(found);
    return true;
  }

  [[nodiscard]] bool is_congested(int thread) {
    constexpr std::size_t max_pending = 256;
    thread_state& local = threads_[index(thread)];
    if (local.pending.size() >= max_pending) sweep(local);
    return local.pending.size() >= max_pending;
  }

  /// Receives a message of `length` bytes into a buffer that lasts until that is complete.
  void discard(int thread, int process, int tag, std::size_t length) {
    thread_state& local = threads_[index(thread)];
    local.has_discards = true;
    transfer started{heap_bytes{length}};
    SHMWIN_MPI(MPI_Irecv, started.buffer.data(), static_cast<int>(length), MPI_BYTE, process, tag, comm_,
               started.requests.data());
    if (!started.is_complete()) keep(local, std::move(started));
  }

  /// Never waits: even after a probe has found a message, its receive may need the sender. No other thread receives
  /// with this tag, so the message that is probed is the one received.
  arrival fetch(int thread) {
    thread_state& local = threads_[index(thread)];
    if (local.has_discards) sweep(local);
    for (;;) {
      if (local.receive == MPI_REQUEST_NULL && !start_receive(local, tags_.packets(thread))) return {};
      if (!test(local.receive)) return {};
      if (local.fragment.size() == max_fragment_size) {
        local.first_fragments[local.source] = local.fragment;
        continue;
      }
      if (auto first = local.first_fragments.extract(local.source)) {
        append(first.mapped(), local.fragment);
        local.fragment = std::move(first.mapped());
      }
      return {local.source, local.fragment};
    }
  }

  /// Receives the messages that nobody else will: packets, queries, and the data of calls in which a sender ran ahead.
  [[gnu::cold]] void receive_leftovers() {
    for (small_vector<std::byte> buffer;
         const std::optional<MPI_Status> found = probe(comm_, MPI_ANY_SOURCE, MPI_ANY_TAG);) {
      MPI_Request request = receive_probed(*found, buffer);
      complete(request);
    }
  }

  /// The fragments that this process has sent, less those that it has received.
  [[nodiscard]] std::int64_t get_balance() const { return balance_.load(); }

  /// For the end of the communicator, when all fragments have been matched.
  [[gnu::cold]] void complete_requests() {
    for (thread_state& local : threads_) {
      complete(local.receive);
      while (!local.pending.empty()) sweep(local);
    }
  }

 private:
  static constexpr std::size_t max_fragment_size = 4000;  // Open MPI's limit in shared memory is 4096, with its header

  struct transfer {
    bool is_complete() {
      return std::ranges::all_of(requests, [](MPI_Request& r) { return r == MPI_REQUEST_NULL || test(r); });
    }

    heap_bytes buffer;
    std::array<MPI_Request, 2> requests{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  };

  struct thread_state {
    std::map<network::ticket, transfer> pending;
    network::ticket transfer_count = 0;
    std::size_t next_sweep = 16;
    bool has_discards = false;  // `pending` may hold large buffers

    MPI_Request receive = MPI_REQUEST_NULL;
    int source = MPI_PROC_NULL;
    small_vector<std::byte> fragment;
    std::map<int, small_vector<std::byte>> first_fragments;  // by source
  };

  static network::ticket keep(thread_state& local, transfer started) {
    local.pending.emplace(++local.transfer_count, std::move(started));
    return local.transfer_count;
  }

  /// Frees the transfers that are complete. The next sweep is due when their number has doubled.
  static void sweep(thread_state& local) {
    std::erase_if(local.pending, [](auto& entry) { return entry.second.is_complete(); });
    local.next_sweep = 2 * local.pending.size() + 16;
    local.has_discards = local.has_discards && !local.pending.empty();
  }

  bool start_receive(thread_state& local, int tag) {
    const std::optional<MPI_Status> found = probe(comm_, MPI_ANY_SOURCE, tag);
    if (!found) return false;
    local.source = found->MPI_SOURCE;
    local.receive = receive_probed(*found, local.fragment);
    return true;
  }

  MPI_Request receive_probed(const MPI_Status& found, small_vector<std::byte>& buffer) {
    buffer.reset(index(length_of(found)));
    MPI_Request request = MPI_REQUEST_NULL;
    SHMWIN_MPI(MPI_Irecv, buffer.data(), static_cast<int>(buffer.size()), MPI_BYTE, found.MPI_SOURCE, found.MPI_TAG,
               comm_, &request);
    if (tags_.is_packet_tag(found.MPI_TAG)) balance_.fetch_sub(1, std::memory_order_relaxed);
    return request;
  }

  MPI_Comm comm_;
  const tag_plan tags_;
  std::vector<thread_state> threads_;
  spin_lock fragment_lock_;  // keeps other threads' packets from between two fragments
  std::atomic<std::int64_t> balance_{0};
};

}  // namespace shmwin::detail::mpi
