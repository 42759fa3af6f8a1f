#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <shmwin/detail/base/unroll.hpp>
#include <shmwin/detail/copy/copy.hpp>

namespace shmwin::detail {

/// An output at least this long will have left the caches before it is read, so it is written past them.
inline constexpr std::size_t streaming_threshold = std::size_t{6} << 20U;

#ifdef __SSE2__
inline constexpr bool can_stream = true;
#else
inline constexpr bool can_stream = false;
#endif

inline constexpr std::size_t line_size = 64;

inline std::size_t bytes_before_line(const std::byte* at) {
  return (line_size - reinterpret_cast<std::uintptr_t>(at) % line_size) % line_size;
}

/// Fills one cache line without reading it into the cache first.
[[gnu::always_inline]] inline void stream_line([[maybe_unused]] std::byte* to, [[maybe_unused]] const std::byte* from) {
#ifdef __SSE2__
  SHMWIN_UNROLL for (std::size_t i = 0; i < line_size; i += sizeof(__m128i))
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + i), _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i)));
#endif
}

[[gnu::noinline]] inline void stream_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (!can_stream || to == from) return copy_bytes(to, from, bytes);
  std::size_t at = std::min(bytes, bytes_before_line(to));
  copy_bytes(to, from, at);
  for (; at + line_size <= bytes; at += line_size) stream_line(to + at, from + at);
  copy_bytes(to + at, from + at, bytes - at);
}

/// Copies into one output, past the caches if that is long.
class output_writer {
 public:
  explicit output_writer(std::size_t output_size) : streams_(output_size >= streaming_threshold) {}

  /// For several outputs, of which the one that begins at `kept` stays in the cache.
  static output_writer streaming_if(bool streams, const std::byte* kept = nullptr) {
    output_writer write{streams ? SIZE_MAX : 0};
    write.kept_ = kept;
    return write;
  }

  [[nodiscard]] bool streams() const { return streams_; }

  /// The writer for one of several outputs.
  [[nodiscard]] output_writer of(const std::byte* output) const { return streaming_if(streams_ && output != kept_); }

  void operator()(std::byte* to, const std::byte* from, std::size_t bytes) const {
    streams_ ? stream_bytes(to, from, bytes) : copy_bytes(to, from, bytes);
  }

  /// Streamed stores are not ordered by a release, so this comes before one.
  void flush() const {
#ifdef __SSE2__
    if (streams_) _mm_sfence();
#endif
  }

 private:
  bool streams_;
  const std::byte* kept_ = nullptr;
};

}  // namespace shmwin::detail
