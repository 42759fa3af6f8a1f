// Messages between two ranks, beside MPI's.
#include <algorithm>
#include <vector>

#include "operands.hpp"

namespace bench {
namespace {

void time_round_trip(actor& me, std::size_t length, bool in_window) {
  operands ours{me, in_window ? me.ours : nullptr, length, 1, {{0, 1}}};
  operands peer{me, nullptr, length, 1, {{0, 1}}};
  ours.writes_input = peer.writes_input = me.rank == 0;
  const int other = 1 - me.rank;
  const auto by_us = [&] {
    if (me.rank == 0) sw::send(*me.ours, ours.in, other);
    sw::recv(*me.ours, ours.out, other);
    if (me.rank == 1) sw::send(*me.ours, ours.out, other);
  };
  const auto by_mpi = [&, n = static_cast<int>(length)] {
    if (me.rank == 0) MPI_Send(peer.in.data(), n, MPI_DOUBLE, other, 0, MPI_COMM_WORLD);
    MPI_Recv(peer.out.data(), n, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (me.rank == 1) MPI_Send(peer.out.data(), n, MPI_DOUBLE, other, 0, MPI_COMM_WORLD);
  };
  me.race_with_limit({"messages", "round_trip", length * sizeof(double), in_window ? "window" : "private"},
                     ours.around(by_us), peer.around(by_mpi));
}

/// Both ranks send and receive at once: by `sendrecv`, or without knowing the length.
void time_exchange(actor& me, std::size_t length, bool knows_length) {
  const int other = 1 - me.rank;
  operands ours{me, nullptr, length, 1, {{other, other + 1}}};
  operands peer{me, nullptr, length, 1, {{other, other + 1}}};
  const auto by_us = [&] {
    if (knows_length) return void(sw::sendrecv(*me.ours, ours.in, other, ours.out, other));
    sw::request<> sent = sw::isend(*me.ours, ours.in, other);
    sw::claimed_message claimed = sw::claim(*me.ours, other);
    const buffer room = ours.out.first(claimed.bytes / sizeof(double));
    sw::recv(*me.ours, room, std::move(claimed));
    sent.wait();
  };
  const auto by_mpi = [&, n = static_cast<int>(length)] {
    MPI_Status status{};
    if (knows_length)
      return void(MPI_Sendrecv(peer.in.data(), n, MPI_DOUBLE, other, 0, peer.out.data(), n, MPI_DOUBLE, other, 0,
                               MPI_COMM_WORLD, &status));
    MPI_Request sent = MPI_REQUEST_NULL;
    MPI_Message claimed = MPI_MESSAGE_NULL;
    int count = 0;
    MPI_Isend(peer.in.data(), n, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, &sent);
    MPI_Mprobe(other, 0, MPI_COMM_WORLD, &claimed, &status);
    MPI_Get_count(&status, MPI_DOUBLE, &count);
    MPI_Mrecv(peer.out.data(), count, MPI_DOUBLE, &claimed, &status);
    MPI_Wait(&sent, &status);
  };
  me.race_with_limit({"messages", knows_length ? "sendrecv" : "claim", length * sizeof(double), "private"},
                     ours.around(by_us), peer.around(by_mpi));
}

/// A burst of non-blocking messages one way, each with a buffer of its own. The time is for the burst.
void time_stream(actor& me, std::size_t length, bool in_window) {
  const std::size_t burst = std::clamp<std::size_t>((std::size_t{1} << 17U) / length, 1, 64);
  const auto side = [&](comm* world) {
    return me.rank == 0 ? operands{me, world, length * burst, 1, {}} : operands{me, world, length * burst, 0, {{0, 1}}};
  };
  operands ours = side(in_window ? me.ours : nullptr);
  operands peer = side(nullptr);
  std::vector<sw::request<>> requests(burst);
  std::vector<MPI_Request> mpi_requests(burst);
  std::vector<MPI_Status> statuses(burst);
  const auto by_us = [&] {
    for (std::size_t i = 0; i < burst; ++i) {
      requests[i] = me.rank == 0 ? sw::isend(*me.ours, ours.in.subspan(i * length, length), 1)
                                 : sw::irecv(*me.ours, ours.out.subspan(i * length, length), 0);
    }
    sw::wait_all(requests);
  };
  const auto by_mpi = [&, n = static_cast<int>(length)] {
    for (std::size_t i = 0; i < burst; ++i) {
      me.rank == 0 ? MPI_Isend(&peer.in[i * length], n, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &mpi_requests[i])
                   : MPI_Irecv(&peer.out[i * length], n, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &mpi_requests[i]);
    }
    MPI_Waitall(static_cast<int>(burst), mpi_requests.data(), statuses.data());
  };
  me.race({"messages", "stream", length * sizeof(double), in_window ? "window" : "private"},
          me.effort_for(length * burst * sizeof(double)), ours.around(by_us), peer.around(by_mpi));
}

/// The time of each receive when `count` messages are queued.
double time_matching(actor& me, int count, bool in_order) {
  const auto queue = [&] {
    for (int tag = 0; tag < count; ++tag) sw::send(*me.ours, tag, 1 - me.rank, tag);
    sw::barrier(*me.ours);
  };
  const auto receive_all = [&] {
    for (int i = 0, got = 0; i < count; ++i) sw::recv(*me.ours, got, 1 - me.rank, in_order ? i : count - 1 - i);
  };
  return me.time({1, 5}, {receive_all, queue}, me.ours != nullptr) / count;
}

/// The peer here is shmwin with its statistics on.
void time_observer(actor& me) {
  sw::statistics stats;
  const auto lone_send = [&] { sw::send(*me.ours, 1, sw::no_rank); };
  const double without = me.time({10000, 21}, {lone_send}, me.ours != nullptr);
  const double with =
      me.time({10000, 21}, {lone_send, [&] { me.ours->observe(&stats); }, [&] { me.ours->observe(nullptr); }},
              me.ours != nullptr);
  me.add({"others", "empty call; no observer / statistics", 0, "-", without, with});
}

}  // namespace

void time_messages(actor& me) {
  for (const bool in_window : {false, true}) {
    for (const std::size_t length : me.lengths()) {
      if (me.args.selects("messages", "round_trip")) time_round_trip(me, length, in_window);
    }
    for (const std::size_t length : me.lengths()) {
      if (me.args.selects("messages", "stream")) time_stream(me, length, in_window);
    }
  }
  for (const bool knows_length : {true, false}) {
    for (const std::size_t length : me.lengths()) {
      if (me.args.selects("messages", knows_length ? "sendrecv" : "claim")) time_exchange(me, length, knows_length);
    }
  }
  for (const bool in_order : {true, false}) {
    if (!me.args.selects("others", "matching")) continue;
    const double of_many = time_matching(me, 100000, in_order);
    me.add({"others", std::string{"match 1 of 100k / of 10k; "} + (in_order ? "in order" : "reversed"), 4, "-", of_many,
            time_matching(me, 10000, in_order)});
  }
  if (me.args.selects("others", "observer")) time_observer(me);
}

}  // namespace bench
