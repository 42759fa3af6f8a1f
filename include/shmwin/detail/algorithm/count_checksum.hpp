#pragma once

#include <cstdint>
#include <span>

#include <shmwin/detail/algorithm/transfer.hpp>

namespace shmwin::detail {

/// One word from each rank of an exchange among all, whose sum shows that every output fits what is sent to it. What a
/// sender adds for a part, its receiver takes away, so no rank need wait for each receiver's verdict. That works if all
/// outputs are of one kind. Receivers still compare the lengths, so a collision would fail the ranks and write nothing.
class count_checksum {
 public:
  enum class output : std::uint8_t { resizable, of_total_length, of_blocks };

  /// The word of a rank that cannot tell beforehand.
  static std::uint64_t doubt(const comm_state& comm) { return mix(1, index(comm.rank) + 2); }

  /// `for_each_sent(add)` calls `add(receiver, part)`. `room` has the rank's blocks, or else its whole output.
  static std::uint64_t word_of(const comm_state& comm, output kind, auto for_each_sent,
                               std::span<const byte_span> room) {
    std::uint64_t word = tag_of(kind);
    if (kind == output::resizable) return word;
    const auto weight = [&](int sender, int receiver) {
      return mix(kind == output::of_blocks ? index(sender) << 32U : 0, index(receiver) + 1) | 1U;
    };
    for_each_sent([&](int receiver, byte_span part) { word += weight(comm.rank, receiver) * part.size(); });
    for (int sender = 0; const byte_span part : room) word -= weight(sender++, comm.rank) * part.size();
    return word;
  }

  static bool all_fit(const comm_state& comm, std::uint64_t sum) {
    const auto all_have = [&](output kind) { return sum == index(comm.size()) * tag_of(kind); };
    return all_have(output::resizable) || all_have(output::of_total_length) || all_have(output::of_blocks);
  }

 private:
  static constexpr std::uint64_t tag_of(output kind) { return mix(0, static_cast<std::uint64_t>(kind) << 20U); }
};

}  // namespace shmwin::detail
