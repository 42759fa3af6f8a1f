#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <shmwin/detail/copy/copy.hpp>
#include <shmwin/detail/copy/output_writer.hpp>
#include <shmwin/detail/os/processor.hpp>

namespace shmwin::detail {

/// Prefetching more of a payload gains nothing.
inline constexpr std::size_t longest_prefetched = 2048;

/// For bytes that another rank has just written. A short copy would otherwise wait for a few lines at a time.
inline void prefetch_start(const std::byte* data, std::size_t bytes) {
  for (std::size_t at = 0; at < std::min(bytes, longest_prefetched); at += line_size) __builtin_prefetch(data + at);
}

[[gnu::always_inline]] inline void copy_from_peer(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (bytes > 4 * line_size) prefetch_start(from, bytes);
  copy_bytes(to, from, bytes);
}

/// Writes memory that another rank reads next, and has read before.
///
/// Where the two share a cache, plain stores are twice as fast as streamed ones. Where they do not, on AMD Zen 3, each
/// line must first be taken back from the reader, and streaming it through main memory is three times as fast. No table
/// says which holds, since threads move and virtual machines hide their caches. So this times its writes, and now and
/// then tries the other way. The reader need not know.
class peer_writer {
 public:
  /// Below this, the fence that follows streamed stores costs what they save.
  static constexpr std::size_t shortest = 4096;

  [[gnu::always_inline]] void operator()(std::byte* to, const std::byte* from, std::size_t bytes) {
    bytes < shortest ? copy_bytes(to, from, bytes) : copy_many(to, from, bytes);
  }

  /// Calls `copy(const output_writer&)`, which writes `bytes`. An output that begins at `kept` is the caller's own.
  template <class Copy>
  void choose(std::size_t bytes, Copy copy, const std::byte* kept = nullptr) {
    if (bytes < shortest) return copy(output_writer{0});
    const auto write = [&](bool streams) {
      const output_writer way = output_writer::streaming_if(streams, kept);
      copy(way);
      way.flush();
    };
    constexpr unsigned timing_interval = 16;
    constexpr unsigned trial_interval = 64;
    const bool plain_is_slow = cost_[1] != 0 && cost_[0] > cost_[1] + cost_[1] / 4;
    const bool streams = can_stream && plain_is_slow != (++writes_ % trial_interval == 0);
    if (!can_stream || writes_ % timing_interval != 0) return write(streams);
    const std::uint64_t start = cycles();
    write(streams);
    const std::uint64_t sample = 1 + (cycles() - start) * 1024 / bytes;
    // An interrupt can only lengthen a write, so the estimate falls at once and rises slowly.
    std::uint64_t& cost = cost_[streams ? 1 : 0];
    cost = cost == 0 ? sample : std::min(sample, cost + cost / 2 + 1);
  }

 private:
  [[gnu::noinline]] void copy_many(std::byte* to, const std::byte* from, std::size_t bytes) {
    choose(bytes, [&](const output_writer& write) { write(to, from, bytes); });
  }

  std::array<std::uint64_t, 2> cost_{};  // in cycles a KiB: of plain stores, and of streamed ones
  unsigned writes_ = 0;
};

}  // namespace shmwin::detail
