#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

#include <shmwin/backend/mpi/calls.hpp>
#include <shmwin/backend/mpi/departure_signal.hpp>
#include <shmwin/backend/mpi/packet_transport.hpp>
#include <shmwin/backend/mpi/tags.hpp>
#include <shmwin/detail/host/network.hpp>
#include <shmwin/detail/p2p/departures.hpp>

namespace shmwin::detail::mpi {

/// Point-to-point MPI on a host's own communicator, whose ranks are its processes. It outlives the host, since MPI may
/// still be using its buffers.
class point_to_point final : public network {
 public:
  point_to_point(MPI_Comm comm, const tag_plan& plan)
      : network(plan.message_tag_count, plan.halo_tag_count),
        tags(plan),
        comm_(comm),
        packets_(comm, plan),
        departures_(comm, plan),
        frames_(index(plan.threads())) {}

  ticket send(const route& path, byte_span bytes) override {
    MPI_Request request = MPI_REQUEST_NULL;
    const auto count = static_cast<int>(bytes.size());
    if (path.kind == traffic::messages) {
      SHMWIN_MPI(MPI_Issend, bytes.data(), count, MPI_BYTE, path.to.process, tags.of(path), comm_, &request);
    } else {
      SHMWIN_MPI(MPI_Isend, bytes.data(), count, MPI_BYTE, path.to.process, tags.of(path), comm_, &request);
    }
    return ticket_of(request);
  }

  ticket receive(const route& path, byte_span bytes) override {
    MPI_Request request = MPI_REQUEST_NULL;
    SHMWIN_MPI(MPI_Irecv, bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, path.from.process, tags.of(path),
               comm_, &request);
    return ticket_of(request);
  }

  void discard(const route& path, std::size_t length) override {
    packets_.discard(path.to.thread, path.from.process, tags.of(path), length);
  }

  bool finished(ticket t) override {
    MPI_Request request = MPI_REQUEST_NULL;
    std::memcpy(static_cast<void*>(&request), &t, sizeof(MPI_Request));
    return test(request);
  }

  ticket post(const place& from, const place& to, byte_span head, byte_span payload) override {
    return packets_.post(from.thread, to.process, to.thread, head, payload);
  }

  bool is_sent(const place& from, ticket packet) override { return packets_.is_sent(from.thread, packet); }
  bool is_congested(const place& from) override { return packets_.is_congested(from.thread); }
  byte_span fetch(const place& to) override { return packets_.fetch(to.thread).bytes; }

  ticket query_departure(const place& /*from*/, const place& to, departure_scope scope) override {
    return departures_.start_query(to, scope);
  }

  query_state poll_query(ticket query) override { return departures_.poll_query(query); }

  void acknowledge_query(const place& self, int process, departure_scope scope) override {
    departures_.acknowledge(self, process, scope);
  }

  void signal_departure(const place& self, departure_scope scope) override { departures_.signal(self, scope); }

  double seconds() override {
    return call_guarded([] { return MPI_Wtime(); });
  }

  frame_pool& get_frames(const place& self) override { return frames_[index(self.thread)]; }

  /// Stands in for this process's ranks once they have finished: it drops their packets, and answers each `watch`.
  [[gnu::cold]] void answer_for_ranks() {
    for (int thread = 0; thread < tags.threads(); ++thread) {
      for (packet_transport::arrival next; !(next = packets_.fetch(thread)).bytes.empty();) {
        if (load<packet>(next.bytes.data()).kind != packet::type::watch) continue;
        const auto asked = load<departures::watch_request>(next.bytes.data() + sizeof(packet));
        packet answer = departures::news(departures::whole_run, departure::cause::finalised);
        answer.origin = asked.watched_rank;
        packets_.post(thread, next.process, asked.thread, bytes_of_one(answer), {});
      }
    }
  }

  /// Ends all traffic, which MPI might otherwise hand to a later communicator. Collective.
  [[gnu::cold]] void drain() {
    departures_.cancel_receives();
    for (bool is_drained = false; !is_drained;) {
      std::array<std::int64_t, 2> open_counts{packets_.get_balance(), departures_.is_idle() ? 0 : 1};
      allreduce(comm_, open_counts, MPI_SUM);
      is_drained = open_counts[0] == 0 && open_counts[1] == 0;
      packets_.receive_leftovers();
    }
    packets_.complete_requests();
  }

  const tag_plan tags;

 private:
  static ticket ticket_of(MPI_Request request) {
    static_assert(sizeof(MPI_Request) <= sizeof(ticket));
    ticket t = 0;
    std::memcpy(&t, static_cast<const void*>(&request), sizeof(MPI_Request));
    return t;
  }

  MPI_Comm comm_;
  packet_transport packets_;
  departure_signal departures_;
  std::vector<frame_pool> frames_;
};

}  // namespace shmwin::detail::mpi
