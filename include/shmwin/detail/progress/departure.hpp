#pragma once

#include <chrono>
#include <cstdint>

namespace shmwin::detail {

/// After one rank has left `run` for good, the others have this long to leave too. Then they are taken to be stuck
/// outside the library.
inline constexpr std::chrono::seconds time_to_follow{10};

/// Records that a rank has left a communicator, and why. That is an error only for a rank that waits for it there.
struct alignas(4) departure {
  enum class cause : std::uint8_t { none, destroyed, unwound, finalised };

  explicit operator bool() const { return why != cause::none; }

  cause why;
  bool keeps_windows;  ///< It can still make their collective calls, and leave its `run`.
  bool keeps_halos;    ///< It can still use them.
};

/// Delays the error of a wait for a rank that has left, since a better outcome may be on its way: the exception that
/// unwound the rank, its last data from another node, or this process's own `MPI_Finalize`.
class grace_period {
 public:
  [[nodiscard]] bool is_over(departure::cause why, bool is_remote) {
    using clock = std::chrono::steady_clock;
    if (since_ == clock::time_point{}) since_ = clock::now();
    return (why == departure::cause::destroyed && !is_remote) || clock::now() - since_ > std::chrono::milliseconds{500};
  }

 private:
  std::chrono::steady_clock::time_point since_;
};

}  // namespace shmwin::detail
