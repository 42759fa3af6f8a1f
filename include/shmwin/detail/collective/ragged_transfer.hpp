#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include <shmwin/detail/algorithm/select_transfer.hpp>
#include <shmwin/detail/collective/perform.hpp>
#include <shmwin/detail/collective/ragged_parts.hpp>

namespace shmwin::detail {

// A `v` call on any layout and of any length: the lengths travel first, and then the data.

/// The two stages of such a call. Within a node each is a transfer, and between nodes they are a `sparse_exchange`.
class ragged_stages {
 public:
  explicit ragged_stages(ragged_parts& call) : call_(call), comm_(call.comm), plan_(call.plan), sparse_(call.plan) {}

  /// Tells each receiver how many bytes each sender has for it, and the sum of the senders' words.
  [[nodiscard]] task announce() {
    const std::uint64_t word = call_.lacks_lengths() ? 1 : call_.checksum();
    const bool has_parts = plan_.sends(comm_.rank) && !call_.lacks_lengths();
    if (comm_.spans_nodes()) {
      const auto add = [&](int rank, byte_span part) {
        if (!part.empty()) sparse_.outgoing.push_back({rank, part});
      };
      if (has_parts) plan_.personal ? call_.for_each_sent(add) : add(plan_.to, plan_.in[0]);
      sparse_.word = word;
      return cluster_of(comm_).announce(comm_, sparse_);
    }
    if (plan_.sends(comm_.rank)) sent_.reset(plan_.personal ? index(comm_.size()) : 1);
    if (plan_.receives(comm_.rank)) received_.reset(plan_.from == everyone ? index(comm_.size()) : 1);
    for (int rank = 0; note& n : sent_) n = {has_parts ? plan_.in[rank++].size() : 0, word};
    const auto notes = [](small_vector<note>& all, bool one_each) {
      return parts{reinterpret_cast<std::byte*>(all.data()), sizeof(note), one_each ? sizeof(note) : 0};
    };
    return start(comm_, transfer{notes(sent_, plan_.personal), notes(received_, plan_.from == everyone), plan_.from,
                                 plan_.to, plan_.personal});
  }

  /// Without a root, the sum of the count checksum. In a `scatterv` it is not zero if the root has no lengths.
  [[nodiscard]] std::uint64_t word() const {
    std::uint64_t sum = sparse_.word;
    for (const note& n : received_) sum += n.word;
    return sum;
  }

  /// For `check` and `place`.
  [[nodiscard]] small_vector<std::size_t> lengths() const {
    small_vector<std::size_t> all;
    for (const note& n : received_) all.push_back(n.length);
    if (!comm_.spans_nodes() || !plan_.receives(comm_.rank)) return all;
    all = {is_by_rank() ? index(comm_.size()) : std::max<std::size_t>(sparse_.incoming.size(), 1), 0};
    for (std::size_t i = 0; i < sparse_.incoming.size(); ++i) all[index(position_of(i))] = sparse_.incoming[i].length;
    return all;
  }

  /// Moves the data, once the receivers have placed their outputs.
  [[nodiscard]] task deliver() {
    if (!comm_.spans_nodes()) return start(comm_, plan_);
    for (std::size_t i = 0; i < sparse_.incoming.size(); ++i)
      sparse_.incoming[i].place = plan_.out[position_of(i)].data();
    return cluster_of(comm_).deliver(comm_, sparse_);
  }

 private:
  struct note {
    std::size_t length;
    std::uint64_t word;
  };

  [[nodiscard]] bool is_by_rank() const { return plan_.from == everyone && call_.needs_every_length(); }

  /// Where an arrival stands among the lengths.
  [[nodiscard]] int position_of(std::size_t arrival) const {
    return is_by_rank() ? sparse_.incoming[arrival].rank : static_cast<int>(arrival);
  }

  ragged_parts& call_;
  const comm_state& comm_;
  const transfer& plan_;
  small_vector<note> sent_;
  small_vector<note> received_;
  sparse_exchange sparse_;
};

/// The ranks of a `scatterv` without blocks tell the root how long their outputs are.
inline task gather_output_lengths(ragged_parts& call) {
  const comm_state& comm = call.comm;
  const std::size_t mine = call.args.out_bytes().size();
  small_vector<std::size_t> all(call.lacks_lengths() ? index(comm.size()) : 0);
  const transfer plan{parts::same(bytes_of_one(mine)),
                      parts::back_to_back(bytes_of(std::span{all}).data(), sizeof mine), everyone, call.plan.from};
  co_await start(comm, plan);
  if (call.lacks_lengths()) call.cut_input(all);
}

/// Without a root, an output that does not fit is the same error on all ranks, and they can go on.
inline task start(const comm_state& comm, ragged_parts& parts) {
  ragged_stages stages{parts};
  co_await stages.announce();
  if (parts.plan.from != everyone && stages.word() != 0) {
    co_await gather_output_lengths(parts);
    co_await stages.announce();
  }
  const small_vector<std::size_t> lengths = stages.lengths();
  if (parts.plan.all_exchange() && !count_checksum::all_fit(comm, stages.word())) {
    std::unique_ptr<fault> problem;
    try {
      parts.check(lengths);
    } catch (const usage_error&) {
      call c{parts.args.kind, parts.args.site};
      c.nonblocking = parts.nonblocking;
      problem = std::make_unique<fault>(objection_to(comm, c));
    }
    co_await agree(comm, problem.get());
  }
  if (parts.plan.receives(comm.rank)) {
    parts.check(lengths);
    parts.place(lengths);
  }
  co_await stages.deliver();
}

}  // namespace shmwin::detail
