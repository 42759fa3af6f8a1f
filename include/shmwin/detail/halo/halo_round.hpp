#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>

#include <shmwin/detail/halo/halo_arrays.hpp>
#include <shmwin/detail/halo/halo_plan.hpp>
#include <shmwin/detail/halo/halo_transfers.hpp>
#include <shmwin/detail/message/peer_departure.hpp>

namespace shmwin::detail {

/// One `exchange` or `accumulate`, as a pollable. Only a plan's oldest round is polled. In each round, a rank sends to
/// every neighbour, if only an empty part, and then takes what they have sent, in the order of their keys.
///
/// Two neighbours on a node have two buffers. Each packs into one, and publishes that by a release of the round's
/// number at its start, which the other acquires before it unpacks. In the next round each writes the buffer that it
/// has just read. So no buffer needs to be handed back, and its cache lines are near the rank that writes them.
class halo_round {
 public:
  /// Throws usage_error for arrays that do not suit the plan, which is then as it was.
  halo_round(halo_plan& plan, const halo_args& args, bool nonblocking)
      : plan_(plan),
        self_(plan.comm.self()),
        arrays_(plan, args),
        op_(args.op),
        site_(args.site),
        nonblocking_(nonblocking),
        number_(plan.round_count + 1),
        transfers_(plan, arrays_, accumulates()) {
    self_.check();
    if (accumulates()) locked_positions_ = get_shared_positions(arrays_.written);
    if (plan.storage_size != 0) self_.count_network_call();
    plan.round_count = number_;
  }

  halo_round(const halo_round&) = delete;
  halo_round& operator=(const halo_round&) = delete;

  bool operator()() { return plan_.storage_size != 0 ? poll_with_transfers() : poll<false>(); }

  /// Starts the sends and receives between nodes, unless they have been started.
  void start_transfers(bool is_oldest) {
    if (plan_.storage_size != 0 && !transfers_.is_started()) transfers_.start(make_header(), is_oldest);
  }

  /// The data of the round before must have left the buffer.
  void send_on_node(neighbour& n) const {
    std::byte* const buffer = n.buffers[number_ % 2];
    n.sent(accumulates()).pack(buffer + n.data_offset, arrays_.source);
    n.sent_round = number_;
    if (n.local_rank < 0) return;
    auto& header = *reinterpret_cast<round_header*>(buffer);
    const round_header local = make_header();
    header.line = local.line;
    header.order = local.order;
    header.halo = local.halo;
    header.kind = local.kind;
    std::atomic_ref{header.round}.store(local.round, std::memory_order_release);
    if (self_.sleepers().load(std::memory_order_relaxed) != 0) [[unlikely]]
      self_.wake(n.local_rank);
  }

  /// Copies this round's data from `n` out of the shared buffer, which frees that for the next round. False if it has
  /// not come.
  [[nodiscard]] bool try_save_received(neighbour& n) const {
    const std::byte* const buffer = find_received(n);
    if (buffer == nullptr) return false;
    const heap_bytes& copy = n.saved.emplace_back(n.buffer_size, plan_.shared_bytes.alignment);
    copy_bytes(copy.data(), buffer, n.data_offset + n.received(accumulates()).bytes());
    n.read_round = number_;
    return true;
  }

  [[nodiscard]] const halo_plan& get_plan() const { return plan_; }
  [[nodiscard]] std::uint64_t get_number() const { return number_; }
  [[nodiscard]] const comm_state& comm() const { return plan_.comm; }
  [[nodiscard]] const halo_arrays& arrays() const { return arrays_; }

  /// "exchange(halo 2) at heat.cpp:52"
  [[nodiscard, gnu::cold]] std::string describe() const {
    return text({nonblocking_ ? "i" : "", name_of(kind()), "(halo ", plan_.number, ") at ", line_of(site_)});
  }

  [[nodiscard, gnu::cold]] std::string describe_wait() const {
    const int rank = plan_.awaited;
    return text({"rank ", comm().rank, " waited in ", describe(), rank != no_rank ? text({" for rank ", rank}) : ""});
  }

  /// For the oldest round, once a poll of it has failed.
  [[gnu::cold]] void add_awaited(wait_set& set) const {
    const std::uint64_t chain = comm().spans_nodes() ? mix(mix(mix(0, comm().context), plan_.number), number_) : 0;
    detail::add_awaited(set, comm(), plan_.awaited, chain);
    for (const halo_transfers::transfer& pending : transfers_.get_pending())
      set.transfers.push_back({comm().ranks[pending.peer->rank].origin, chain});
  }

 private:
  template <bool HasTransfers>
  bool poll() {
    if (!has_sent_) {
      has_sent_ = true;
      if (HasTransfers) start_transfers(true);
      for (neighbour& n : plan_.neighbours) {
        if (!(HasTransfers && n.is_far) && n.sent_round < number_) send_on_node(n);
      }
    }
    if (HasTransfers && transfers_.is_started())
      transfers_.poll([&](const neighbour& n, const round_header& sent) { check_header(n, sent); });
    for (; next_ < plan_.neighbours.size(); ++next_) {
      neighbour& n = plan_.neighbours[next_];
      if (!(HasTransfers && n.is_far ? take_transferred(n) : take_on_node(n))) return false;
    }
    return true;
  }

  [[gnu::noinline]] bool poll_with_transfers() {
    if (!poll<true>()) return false;
    if (!transfers_.is_complete()) return note_awaited_transfer();
    transfers_.release_storage();
    return true;
  }

  [[nodiscard]] bool accumulates() const { return op_ != nullptr; }
  [[nodiscard]] operation kind() const { return halo_call_with(op_); }

  [[nodiscard]] round_header make_header() const {
    return {static_cast<std::uint32_t>(number_), site_.line(), arrays_.source_order,
            static_cast<std::uint16_t>(plan_.number), kind()};
  }

  /// The positions of `bytes` in the node's memory if other ranks can write them too, and otherwise none.
  [[nodiscard]] interval get_shared_positions(byte_span bytes) const {
    std::uint64_t first = comm().owner.buffers.get_output_position(bytes);
    if (first == 0 && self_.home.ranks.has_threads())
      first = self_.own_control().key.token / 2 + addresses_of(bytes).begin;
    return first != 0 ? interval{first, first + bytes.size()} : interval{};
  }

  /// The shared buffer with this round's data from `n`, or null if that has not come.
  [[nodiscard]] const std::byte* find_received(const neighbour& n) const {
    std::byte* const buffer = n.buffers[(number_ + 1) % 2];
    const std::atomic_ref flag{reinterpret_cast<round_header*>(buffer)->round};
    return flag.load(std::memory_order_acquire) == static_cast<std::uint32_t>(number_) ? buffer : nullptr;
  }

  /// These return false if the neighbour's data has not come.
  bool take_transferred(const neighbour& n) {
    if (!transfers_.has_arrived(n)) return note_awaited_transfer();
    if (const std::byte* const packed = transfers_.get_received(n)) unpack(n, packed);
    return true;
  }
  bool take_on_node(neighbour& n) {
    if (n.local_rank < 0) {
      unpack(n, n.buffers[0] + n.data_offset);
    } else {
      const bool is_saved = !n.saved.empty();
      const std::byte* const buffer = is_saved ? n.saved.front().data() : find_received(n);
      if (buffer == nullptr) return note_awaited(n.rank, n.local_rank);
      check_header(n, *reinterpret_cast<const round_header*>(buffer));
      self_.note_progress();
      unpack(n, buffer + n.data_offset);
      is_saved ? n.saved.pop_front() : void(n.read_round = number_);
    }
    return true;
  }

  void unpack(const neighbour& n, const std::byte* packed) const {
    if (!accumulates()) return n.ghosts.unpack(arrays_.target, packed);
    const auto update = [&] { n.owned.accumulate(arrays_.target, packed, *op_); };
    locked_positions_.empty() ? update() : plan_.updates.run_exclusively(locked_positions_, update);
  }

  /// These return false.
  [[nodiscard]] bool note_awaited(int rank, int local_rank) const {
    self_.awaited.store(transfers_.is_complete() ? rank_state::awaits(local_rank) : waiter::awaits_network,
                        std::memory_order_relaxed);
    plan_.awaited.store(rank, std::memory_order_relaxed);
    plan_.failed_polls.store(plan_.failed_polls.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    return false;
  }
  [[nodiscard]] bool note_awaited_transfer() const { return note_awaited(transfers_.get_pending()[0].peer->rank, 0); }

  void check_header(const neighbour& n, const round_header& sent) const {
    const round_header local = make_header();
    if (sent.round != local.round || sent.halo != local.halo) [[unlikely]]
      report_mismatch("halo", n, sent);
    if (sent.kind != local.kind) [[unlikely]]
      report_mismatch("direction of a halo", n, sent);
    if (are_conflicting(sent.order, arrays_.target_order) && n.received(accumulates()).bytes() != 0) [[unlikely]]
      report_mismatch("layout of their arrays", n, sent);
  }

  [[noreturn, gnu::cold, gnu::noinline]] void report_mismatch(const char* subject, const neighbour& n,
                                                              const round_header& sent) const {
    const auto describe_array = [](index_order order) {
      return order != index_order::flat ? text({" with a ", describe_order(order), " array"}) : "";
    };
    self_.fail(fault::of(fault_kind::mismatch,
                         text({"neighbours differ in the ", subject, ": rank ", comm().rank, " called ", describe(),
                               describe_array(arrays_.target_order), ", rank ", n.rank, " called ", name_of(sent.kind),
                               "(halo ", sent.halo, ") on line ", sent.line, describe_array(sent.order)})));
    self_.throw_failure(true);
  }

  halo_plan& plan_;
  rank_state& self_;
  const halo_arrays arrays_;
  const halo_operation* const op_;
  const call_site site_;
  const bool nonblocking_;
  bool has_sent_ = false;
  const std::uint64_t number_;
  std::size_t next_ = 0;  // the first neighbour whose data has not been taken
  interval locked_positions_;
  halo_transfers transfers_;
};

}  // namespace shmwin::detail
