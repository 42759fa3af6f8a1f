#pragma once

#include <cstddef>

#include <shmwin/detail/algorithm/reach.hpp>
#include <shmwin/detail/algorithm/transfer.hpp>
#include <shmwin/detail/copy/copy.hpp>
#include <shmwin/detail/sync/channel.hpp>

namespace shmwin::detail {

/// An even transfer within a node in one step. Members that receive nothing do not wait.
class short_transfer {
 public:
  [[nodiscard]] static bool suits(const comm_state& comm, const transfer& plan) {
    return !plan.ragged && plan.stream_size(comm) <= longest_in_one_step(plan.all_exchange());
  }

  short_transfer(const comm_state& comm, const transfer& plan) : comm_(comm), plan_(plan) {}

  [[nodiscard]] std::size_t room() const { return plan_.stream_size(comm_); }

  void write(std::byte* stream) const {
    if (!plan_.sends(comm_.rank) || plan_.to == comm_.rank) return;
    peer_writer& stage = comm_.steps.writer(plan_.all_exchange());
    if (!plan_.personal) return stage(stream, plan_.in.base, plan_.in.bytes);
    const channel& steps = comm_.steps;
    for (std::size_t position = 0; position + 1 < index(steps.size()); ++position) {
      const int receiver = receiver_at(steps.me(), position, steps.size());
      stage(stream + position * plan_.in.bytes, plan_.in[receiver].data(), plan_.in.bytes);
    }
  }

  void meanwhile() const {
    const bool is_broadcast = plan_.from != everyone && !plan_.personal;
    if (is_broadcast || !plan_.sends(comm_.rank) || !plan_.receives(comm_.rank)) return;
    copy_bytes(plan_.out[comm_.rank].data(), plan_.in[comm_.rank].data(), plan_.in.bytes);
  }

  [[nodiscard]] member_range sources() const { return senders_to(comm_, plan_); }

  void read(member_range senders, auto payload_of) const {
    const channel& steps = comm_.steps;
    for (int sender = senders.first; sender < senders.last; ++sender) {
      if (sender == steps.me()) continue;
      const std::size_t position = plan_.personal ? position_in_stream(sender, steps.me(), steps.size()) : 0;
      copy_from_peer(plan_.out[sender].data(), payload_of(sender) + position * plan_.in.bytes, plan_.in.bytes);
    }
  }

 private:
  const comm_state& comm_;
  const transfer& plan_;
};

}  // namespace shmwin::detail
