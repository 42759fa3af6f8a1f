#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <shmwin/detail/cluster/framed_transfer.hpp>
#include <shmwin/detail/cluster/monitor.hpp>
#include <shmwin/detail/cluster/participants.hpp>

namespace shmwin::detail {

/// A batch of sends and receives among some participants, as part of the current call. Polling it succeeds when all are
/// complete, and it can then be used again. Only so many of each are in flight at once, so all ranks must add theirs in
/// one overall order, such as by distance. The transfers between two ranks match in the order in which they are added.
class request_batch final : wait_target {
 public:
  explicit request_batch(const participants& among)
      : among_(among), comm_(among.comm), network_(*comm_.owner.shared->home->net), here_(comm_.ranks[comm_.rank]) {}
  request_batch(const request_batch&) = delete;
  request_batch& operator=(const request_batch&) = delete;
  ~request_batch() {
    if (comm_.steps.remote == this) comm_.steps.remote = nullptr;
  }

  void send(int to, byte_span bytes) {
    network::for_each_piece(
        bytes, [&](byte_span piece) { add(sends_, framed_transfer::make_send(among_.rank_of(to), piece)); });
  }

  void receive(int from, byte_span bytes) {
    network::for_each_piece(
        bytes, [&](byte_span piece) { add(receives_, framed_transfer::make_receive(among_.rank_of(from), piece)); });
  }

  /// Receives one piece of any length into `buffer`. It must be the batch's only receive from that participant.
  void receive_any(int from, small_vector<std::byte>& buffer) {
    add(receives_, framed_transfer::make_resizing_receive(among_.rank_of(from), buffer));
  }

  bool operator()() {
    const bool has_received = advance(receives_);
    if (advance(sends_) && has_received) {
      sends_.clear();
      receives_.clear();
      comm_.steps.remote = nullptr;
      return true;
    }
    comm_.steps.remote = this;
    comm_.self().awaited.store(waiter::awaits_network, std::memory_order_relaxed);
    if (++idle_polls_ % 64 == 0) look_into_delay();
    return false;
  }

 private:
  /// Enough to keep a link busy. With more, all would end together, and MPI's queues would grow with the job.
  static constexpr std::size_t most_in_flight = 16;     // messages
  static constexpr double mismatch_report_timeout = 3;  // seconds for the peer to name its call
  static constexpr double first_question = 0.005;       // seconds; each later one waits eight times as long

  struct queue {
    void clear() { all.reset(started = finished = 0); }

    small_vector<framed_transfer> all;
    std::size_t message_count = 0;  // in flight
    std::size_t started = 0;
    std::size_t finished = 0;
  };

  void add(queue& q, const framed_transfer& transfer) {
    q.all.push_back(transfer);
    start(q);
  }

  void start(queue& q) {
    for (; q.started < q.all.size(); ++q.started) {
      framed_transfer& next = q.all[q.started];
      if (q.message_count + next.get_message_count() > most_in_flight) return;
      q.message_count += next.get_message_count();
      next.start(network_, here_, comm_.ranks[next.peer], chain());
    }
  }

  bool advance(queue& q) {
    for (; q.finished < q.started && is_over(q.all[q.finished]); start(q))
      q.message_count -= q.all[q.finished++].get_message_count();
    return q.finished == q.all.size();
  }

  /// After a mismatch nothing is tested again, since MPI may have truncated a later message.
  bool is_over(framed_transfer& transfer) {
    if (transfer.is_complete()) return true;
    if (mismatched_rank_ != no_rank) return false;
    const framed_transfer::state state = transfer.poll(network_, here_, comm_.ranks[transfer.peer], chain());
    if (state == framed_transfer::state::pending) return false;
    if (state == framed_transfer::state::mismatch) mismatched_rank_ = transfer.peer;
    comm_.self().note_progress();
    idle_polls_ = 0;
    return transfer.is_complete();
  }

  [[nodiscard]] std::uint64_t chain() const { return comm_.owner.log->chain(); }

  /// The rank of the first request that is not complete.
  [[nodiscard]] int awaited() const {
    if (mismatched_rank_ != no_rank) return mismatched_rank_;
    const queue& q = receives_.finished < receives_.all.size() ? receives_ : sends_;
    return q.all[q.finished].peer;
  }

  [[gnu::noinline]] void look_into_delay() {
    const int origin = comm_.steps.remote_origin = comm_.ranks[awaited()].origin;
    const double now = network_.seconds();
    if (idle_polls_ == 64) {
      grace_ = {};
      idle_since_ = now;
      next_question_ = now + (pause_ = first_question);
    }
    if (mismatched_rank_ != no_rank && now - idle_since_ > mismatch_report_timeout) report_mismatch();
    if (pause_ > first_question) {  // a probe for deadlocks must know which transfers are still open
      for (queue* q : {&receives_, &sends_}) {
        for (std::size_t i = q->finished + 1; i < q->started; ++i) is_over(q->all[i]);
      }
    }
    if (now >= next_question_) {
      monitor::of(comm_).ask(comm_, awaited(), pause_ > first_question);
      next_question_ = now + (pause_ *= 8);
    }
    const departures& gone = comm_.owner.mail.gone;
    if (!gone.knows_any()) return;
    const departure from_run = gone.of(origin, departures::whole_run);
    if (const departure how = from_run.why == departure::cause::finalised ? from_run : gone.of(origin, comm_.context))
      comm_.steps.miss(awaited(), how, grace_);
  }

  /// For a peer that does not answer the monitor.
  [[noreturn, gnu::cold]] void report_mismatch() const {
    comm_.self().fail(
        fault::of(fault_kind::mismatch,
                  text({"rank ", comm_.rank, " called ", comm_.steps.describe(), ", but rank ", mismatched_rank_,
                        " sent the data of a different call, or differed in an earlier one"})));
    comm_.self().throw_failure(true);
  }

  [[gnu::cold]] void add_awaited(wait_set& set) const override {
    if (mismatched_rank_ != no_rank) return set.leave_open();
    set.add_remote(comm_.self(), {comm_.ranks[awaited()].origin, chain()});
    for (const queue* q : {&receives_, &sends_}) {
      for (std::size_t i = q->finished; i < std::min(q->all.size(), q->finished + most_in_flight); ++i) {
        if (!q->all[i].is_complete()) set.transfers.push_back({comm_.ranks[q->all[i].peer].origin, chain()});
      }
    }
  }

  const participants among_;
  const comm_state& comm_;
  network& network_;
  const place here_;
  queue sends_;
  queue receives_;
  std::uint64_t idle_polls_ = 0;
  int mismatched_rank_ = no_rank;
  double idle_since_ = 0;
  double pause_ = 0;
  double next_question_ = 0;
  grace_period grace_;
};

}  // namespace shmwin::detail
