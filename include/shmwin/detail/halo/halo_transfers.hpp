#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include <shmwin/detail/halo/halo_arrays.hpp>
#include <shmwin/detail/halo/halo_plan.hpp>

namespace shmwin::detail {

/// The part of one round that concerns neighbours on other nodes. Each gets one message, with the header and the packed
/// data; or two, if long data may travel straight between the arrays. Each round has buffers of its own, so any number
/// can be in flight.
class halo_transfers {
 public:
  using transfer = transfer_storage::transfer;

  halo_transfers(halo_plan& plan, const halo_arrays& arrays, bool accumulates)
      : plan_(plan), arrays_(arrays), accumulates_(accumulates) {}

  [[nodiscard]] bool is_started() const { return storage_ != nullptr; }

  /// `is_oldest` says that no earlier round of the halo is pending, so that data may arrive in the ghosts at once.
  [[gnu::noinline]] void start(const round_header& header, bool is_oldest) {
    acquire_storage();
    receives_in_place_ = is_oldest && !accumulates_;
    for (const neighbour& n : plan_.neighbours) {
      if (!n.is_far) continue;
      const byte_span in_place = get_in_place_target(n);
      const std::size_t length = n.has_separate_header ? n.received(accumulates_).bytes() : n.get_max_bytes();
      start_messages(n, false, in_place.empty() ? byte_span{get_data(n, false), length} : in_place);
    }
    receive_count_ = storage_->transfers.size();
    for (const neighbour& n : plan_.neighbours) {
      if (!n.is_far) continue;
      const selection& part = n.sent(accumulates_);
      byte_span data = n.has_separate_header ? part.as_one_run(arrays_.source) : byte_span{};
      if (data.empty() || overlap(data, arrays_.written)) {
        data = {get_data(n, true), part.bytes()};
        part.pack(data.data(), arrays_.source);
      }
      store(get_data(n, true) - sizeof header, header);
      start_messages(n, true, data);
    }
  }

  /// Completes transfers in order, and passes each header that has come to `check(neighbour, header)`.
  template <class Check>
  [[gnu::noinline]] void poll(Check check) {
    while (!is_complete() && get_network().finished(get_pending()[0].ticket)) {
      const transfer& done = storage_->transfers[complete_count_++];
      if (done.has_header) check(*done.peer, load<round_header>(get_data(*done.peer, false) - sizeof(round_header)));
      plan_.comm.self().note_progress();
    }
  }

  /// Those from the first that is not complete.
  [[nodiscard]] std::span<const transfer> get_pending() const {
    return storage_ ? std::span<const transfer>{storage_->transfers}.subspan(complete_count_)
                    : std::span<const transfer>{};
  }

  [[nodiscard]] bool is_complete() const { return !storage_ || complete_count_ == storage_->transfers.size(); }

  [[nodiscard]] bool has_arrived(const neighbour& n) const {
    return complete_count_ >= receive_count_ || get_pending()[0].peer > &n;
  }

  /// The packed data from `n`, or null if that has arrived in the ghosts.
  [[nodiscard]] const std::byte* get_received(const neighbour& n) const {
    return get_in_place_target(n).empty() ? get_data(n, false) : nullptr;
  }

  /// Keeps the buffers for a later round, once all is complete.
  void release_storage() {
    constexpr std::size_t max_spare_count = 4;
    if (storage_ && plan_.spare_storage.size() < max_spare_count) plan_.spare_storage.push_back(std::move(storage_));
    storage_ = nullptr;
  }

 private:
  [[nodiscard]] network& get_network() const { return *plan_.comm.owner.shared->home->net; }

  [[nodiscard]] std::byte* get_data(const neighbour& n, bool is_send) const {
    return storage_->buffers.data() + n.storage_offset + (is_send ? n.buffer_size : 0) + n.data_offset;
  }

  [[nodiscard]] byte_span get_in_place_target(const neighbour& n) const {
    const byte_span run =
        receives_in_place_ && n.has_separate_header ? n.ghosts.as_one_run(arrays_.target) : byte_span{};
    return overlap(run, arrays_.read) ? byte_span{} : run;
  }

  void acquire_storage() {
    if (plan_.spare_storage.empty()) {
      storage_ = std::make_unique<transfer_storage>(
          transfer_storage{heap_bytes{plan_.storage_size, plan_.shared_bytes.alignment}, {}});
      return;
    }
    storage_ = std::move(plan_.spare_storage.back());
    plan_.spare_storage.pop_back();
    storage_->transfers.reset(0);
  }

  /// Unless `n` has a separate header, `data` lies right behind the header.
  void start_messages(const neighbour& n, bool is_send, byte_span data) {
    const place self = plan_.comm.ranks[plan_.comm.rank];
    const place other = plan_.comm.ranks[n.rank];
    const network::route path{network::traffic::halos, is_send ? self : other, is_send ? other : self,
                              n.tag.get_value()};
    const auto start_message = [&](byte_span bytes, bool has_header) {
      const network::ticket ticket = is_send ? get_network().send(path, bytes) : get_network().receive(path, bytes);
      storage_->transfers.push_back({ticket, &n, has_header && !is_send});
    };
    start_message(
        {get_data(n, is_send) - sizeof(round_header), sizeof(round_header) + (n.has_separate_header ? 0 : data.size())},
        true);
    if (n.has_separate_header && !data.empty())
      network::for_each_piece(data, [&](byte_span piece) { start_message(piece, false); });
  }

  halo_plan& plan_;
  const halo_arrays& arrays_;
  const bool accumulates_;
  bool receives_in_place_ = false;
  std::size_t receive_count_ = 0;
  std::size_t complete_count_ = 0;
  std::unique_ptr<transfer_storage> storage_;
};

}  // namespace shmwin::detail
