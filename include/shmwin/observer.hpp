#pragma once

#include <cstddef>
#include <string>

#include <shmwin/operation.hpp>
#include <shmwin/status.hpp>

namespace shmwin {

/// One rank's call of the library.
struct event {
  shmwin::operation operation;  ///< Which call.
  bool nonblocking = false;     ///< If so, the event spans the start of the call, and a `wait` spans the rest.
  int rank = 0;                 ///< In the communicator of the call.
  int world_rank = 0;           ///< In the communicator that the backend started.
  int peer = no_rank;           ///< The root, source or destination. When a receive ends, that of the message.
  int tag = any_tag;            ///< Of a message. When a receive ends, that of the one that came.
  std::size_t bytes = 0;        ///< What the rank passes in. When a receive ends, what came.
  call_site site;               ///< Where the program made the call.

  /// As in the program: "allreduce", "isend".
  [[nodiscard]] std::string name() const { return std::string{nonblocking ? "i" : ""}.append(name_of(operation)); }
};

/// Is told of every call, on the thread that makes it, so by several ranks at once. `end` follows `begin` even if the
/// call throws. If either throws, the ranks fail.
class observer {
 public:
  virtual ~observer() = default;
  /// Before the call does anything.
  virtual void begin(const event& /*e*/) {}
  /// When it returns or throws.
  virtual void end(const event& /*e*/) {}
};

}  // namespace shmwin
