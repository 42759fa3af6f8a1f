#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/memory/window_index.hpp>

namespace shmwin::detail {

/// An array that several ranks of a call may share, since whoever writes a byte of it writes the same value.
struct common_array {
  /// The array of which `block` is the one with this number.
  static common_array around(byte_span block, int number) {
    return {false, block.data(), index(number) * block.size()};
  }

  bool is_output = false;            ///< It is the call's whole output.
  const std::byte* known = nullptr;  ///< Or else this byte lies in it,
  std::size_t offset = 0;            ///< so far from its start.
};

/// The bytes in windows that one rank's call writes and reads, by their positions in the node's memory.
struct footprint {
  /// A rank posts at most so many ranges at a time.
  static constexpr std::size_t max_posted_ranges = 29;

  [[nodiscard]] bool is_long() const { return ranges.size() > max_posted_ranges; }

  /// Whether the rank must compare it with those of the others. Ranks within their own segments cannot collide.
  [[nodiscard]] bool needs_comparison() const { return leaves_own_segments || is_long(); }

  /// Whether this call and another rank, which reads `range` or with `is_written` writes it, collide there.
  [[nodiscard]] bool collides_with(interval range, bool is_written) const {
    const auto overlaps = [&](std::span<const interval> sorted) {
      const auto next = std::ranges::partition_point(sorted, [&](interval r) { return r.end <= range.begin; });
      return next != sorted.end() && next->begin < range.end;
    };
    return overlaps(std::span{ranges}.first(written_count)) ||
           (is_written && overlaps(std::span{ranges}.subspan(written_count)));
  }

  /// Sorts the written ranges and the read ones, and merges those that overlap, as `collides_with` needs.
  [[gnu::noinline]] void normalize() {
    std::size_t count = 0;
    const auto merge = [&](std::span<interval> part) {
      std::ranges::sort(part, {}, &interval::begin);
      for (const std::size_t first = count; const interval range : part) {
        if (count > first && range.begin <= ranges[count - 1].end) {
          ranges[count - 1].end = std::max(ranges[count - 1].end, range.end);
        } else {
          ranges[count++] = range;
        }
      }
      return count;
    };
    const std::span<interval> read = std::span{ranges}.subspan(written_count);
    written_count = merge(std::span{ranges}.first(written_count));
    ranges.reset(merge(read));
  }

  std::uint64_t array;        ///< Names the `common_array`, if there is one.
  std::size_t written_count;  ///< The written ranges come first.
  small_vector<interval> ranges;
  bool leaves_own_segments;
  small_vector<const std::byte*> starts;  ///< Of its buffers in this process.
};

/// Works out the footprints of one communicator's calls. It remembers where the last input and output lay, so that a
/// call on private memory costs a few comparisons.
class footprint_finder {
 public:
  explicit footprint_finder(const window_index& windows) : windows_(windows) {}

  /// True if the buffers are known to lie in no window.
  [[nodiscard]] bool are_private(byte_span in, byte_span out) const {
    return version_ == windows_.version() && lies_in(private_[0], in) && lies_in(private_[1], out);
  }

  [[nodiscard]] bool are_private(std::span<const byte_span> in, std::span<const byte_span> out) const {
    bool all = version_ == windows_.version();
    if (all && private_[0].size() == SIZE_MAX) return true;
    for (const byte_span part : in) all = all && lies_in(private_[0], part);
    for (const byte_span part : out) all = all && lies_in(private_[1], part);
    return all;
  }

  /// The position of `out` in the node's memory, or zero if it lies in no window.
  [[nodiscard]] std::uint64_t get_output_position(byte_span out) {
    refresh();
    return position_of(out, 1);
  }

  /// Null if nothing lies in a window. Otherwise it lasts until the next call. Only a request needs the `starts`.
  const footprint* footprint_of(std::span<const byte_span> in, std::span<const byte_span> out, common_array whole,
                                bool for_request) {
    refresh();
    latest_.leaves_own_segments = false;
    if (for_request) latest_.starts.reset(0);
    latest_.ranges.reset(in.size() + out.size());
    interval* const ranges = latest_.ranges.data();
    std::uint64_t array = 0;
    std::size_t count = 0;
    std::size_t written_count = 0;
    const auto add = [&](byte_span part, std::size_t side) {
      const std::uint64_t start = position_of(part, side);
      if (start == 0) return;
      if (for_request) latest_.starts.push_back(part.data());
      if (whole.is_output && side == 1) array = mix(array, start);
      if (whole.known == part.data()) array = start - whole.offset;
      if (count > written_count && ranges[count - 1].end == start) {
        ranges[count - 1].end += part.size();
      } else {
        ranges[count++] = {start, start + part.size()};
      }
    };
    for (const byte_span part : out) add(part, 1);
    written_count = count;
    for (const byte_span part : in) add(part, 0);
    latest_.array = array;
    latest_.written_count = written_count;
    latest_.ranges.reset(count);
    if (latest_.needs_comparison()) latest_.normalize();
    return count != 0 ? &latest_ : nullptr;
  }

 private:
  using kind = window_index::kind;

  static bool lies_in(interval addresses, byte_span bytes) {
    return addresses_of(bytes).begin - addresses.begin < addresses.size() || bytes.empty();
  }

  void refresh() {
    const std::uint64_t now = windows_.version();
    if (now == version_) return;
    version_ = now;
    private_ = {};
    own_ = {};
  }

  /// Zero in private memory.
  std::uint64_t position_of(byte_span part, std::size_t side) {
    if (lies_in(private_[side], part)) return 0;
    const interval at = addresses_of(part);
    return own_[side].addresses.contains(at) ? at.begin + own_[side].shift : look_up(at, side);
  }

  [[gnu::noinline]] std::uint64_t look_up(interval at, std::size_t side) {
    const window_index::region r = windows_.find(at);
    if (r.is == kind::no_window) {
      private_[side] = r.addresses;
      return 0;
    }
    if (r.is == kind::own_segment) own_[side] = r;
    if (r.is == kind::elsewhere) latest_.leaves_own_segments = true;
    return at.begin + r.shift;
  }

  const window_index& windows_;
  std::uint64_t version_ = 0;
  std::array<interval, 2> private_{};  // for inputs, and for outputs
  std::array<window_index::region, 2> own_{};
  footprint latest_;
};

}  // namespace shmwin::detail
