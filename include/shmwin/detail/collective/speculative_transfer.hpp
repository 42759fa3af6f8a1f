#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <shmwin/detail/algorithm/reach.hpp>
#include <shmwin/detail/collective/ragged_parts.hpp>

namespace shmwin::detail {

/// Tries a `v` call within a small node in one step. Each sender posts its lengths, its word of the count checksum, and
/// its data if that is short. Every member hears all senders, so all know whether that has worked. If it has not,
/// nothing is written and `ragged_parts::done` stays false.
class speculative_transfer {
  /// A note has the checksum, this, and in 16 bits each where the sender's parts end.
  enum way : std::uint8_t { not_at_all, in_slot, beside_flag };
  static constexpr std::size_t way_offset = sizeof(std::uint64_t);
  static constexpr int most_members = (flag_line::capacity - way_offset) / sizeof(std::uint16_t) - 1;

 public:
  [[nodiscard]] static bool suits(const comm_state& comm, const ragged_parts& /*call*/) {
    return comm.size() <= most_members;
  }

  /// `c` gives the shape again, since unlike `call` it is known at compile time.
  speculative_transfer(const comm_state& comm, ragged_parts& call, const detail::call& c)
      : call_(call),
        shape_(ragged_parts::pattern_of(c)),
        steps_(comm.steps),
        me_(comm.rank),
        size_(comm.size()),
        checksum_(shape_.all_exchange() ? call.checksum() : 0) {
    if (!sends()) return;
    bool is_short = !call.lacks_lengths();
    for (int i = 0; i < part_count(); ++i) {
      leaving_ += leaving_part(i).size();
      is_short = is_short && leaving_part(i).size() <= longest_in_one_step(shape_.all_exchange());
    }
    if (data_offset() + leaving_ > flag_line::first_line) way_ = in_slot;
    if (!is_short || leaving_ > channel::slot_size) way_ = not_at_all;
  }

  static std::size_t room() { return channel::note_and_slot; }

  void write(std::byte* note) const {
    store(note, checksum_);
    store(note + way_offset, way_);
    if (!sends() || way_ == not_at_all) return;
    const bool stages = way_ == in_slot && note == steps_.note(me_);  // not again for the shadow flag
    std::size_t end = 0;
    for (int i = 0; i < part_count(); ++i) {
      const byte_span part = leaving_part(i);
      if (way_ == beside_flag) copy_bytes(note + data_offset() + end, part.data(), part.size());
      if (stages) steps_.writer(shape_.all_exchange())(steps_.slot(me_) + end, part.data(), part.size());
      store(note + end_offset(i), static_cast<std::uint16_t>(end += part.size()));
    }
  }

  void meanwhile() const {
    if (!shape_.all_exchange() && way_ == in_slot) steps_.prefetch_slot(leaving_);
  }

  /// The root of a gather sends nothing. If it is the first or the last member, the others need not wait for it.
  [[nodiscard]] member_range sources() const {
    if (shape_.from != everyone) return {shape_.from, shape_.from + 1};
    if (shape_.to == 0) return {1, size_, true};
    return {0, shape_.to == size_ - 1 ? shape_.to : size_, true};
  }

  void read(member_range senders, auto payload_of) const {
    std::uint64_t checksum = 0;
    bool is_short = true;
    bool uses_slots = false;
    for (int sender = senders.first; sender < senders.last; ++sender) {
      const way theirs = sender == me_ ? way_ : way_in(payload_of(sender));
      checksum += sender == me_ ? checksum_ : load<std::uint64_t>(payload_of(sender));
      is_short = is_short && theirs != not_at_all;
      uses_slots = uses_slots || theirs == in_slot;
    }
    const bool done = is_short && (!shape_.all_exchange() || count_checksum::all_fit(call_.comm, checksum));
    call_.done = done;
    if (!done || !uses_slots) steps_.return_slot();
    if (!done || !shape_.receives(me_)) return;

    const member_range all = members_for(call_.comm, shape_.from);
    std::array<const std::byte*, most_members> data;
    std::array<std::size_t, most_members> sizes;
    for (int sender = all.first; sender < all.last; ++sender) {
      const byte_span part = sender == me_ ? call_.plan.in[me_] : part_in(payload_of(sender), sender);
      data[index(sender - all.first)] = part.data();
      sizes[index(sender - all.first)] = part.size();
    }
    const std::span<const std::size_t> lengths{sizes.data(), index(all.last - all.first)};
    call_.check(lengths);
    call_.place(lengths);
    for (std::size_t i = 0; i < lengths.size(); ++i)
      copy_from_peer(call_.plan.out[static_cast<int>(i)].data(), data[i], lengths[i]);
  }

 private:
  [[nodiscard]] bool sends() const { return shape_.sends(me_) && shape_.to != me_; }
  [[nodiscard]] int part_count() const { return shape_.personal ? size_ : 1; }

  /// Empty for the part that the rank keeps.
  [[nodiscard]] byte_span leaving_part(int i) const {
    return shape_.personal && i == me_ ? byte_span{} : call_.plan.in[i];
  }

  static std::size_t end_offset(int part) { return way_offset + sizeof(std::uint16_t) * index(part + 1); }
  [[nodiscard]] std::size_t data_offset() const { return end_offset(part_count()); }
  static way way_in(const std::byte* note) { return load<way>(note + way_offset); }

  /// What a sender has for this rank.
  byte_span part_in(const std::byte* note, int sender) const {
    const int mine = shape_.personal ? me_ : 0;
    const std::size_t begin = mine == 0 ? 0 : load<std::uint16_t>(note + end_offset(mine - 1));
    const std::byte* const all = way_in(note) == in_slot ? steps_.slot(sender) : note + data_offset();
    return {const_cast<std::byte*>(all) + begin, load<std::uint16_t>(note + end_offset(mine)) - begin};
  }

  ragged_parts& call_;
  const pattern shape_;
  channel& steps_;
  const int me_;
  const int size_;
  const std::uint64_t checksum_;
  std::size_t leaving_ = 0;  // the bytes for other members
  way way_ = beside_flag;
};

}  // namespace shmwin::detail
