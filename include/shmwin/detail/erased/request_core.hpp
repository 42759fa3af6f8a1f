#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include <shmwin/status.hpp>

namespace shmwin::detail {

class request_state;

/// What a request keeps alive for its call: copies of values, rvalue containers, and room for the result.
struct kept_operands {
  virtual ~kept_operands() = default;
};

/// The part of a request that does not depend on its result.
class request_core {
 public:
  request_core() = default;

  /// For a call that was over at once.
  explicit request_core(const status& result) : stage(state::active), outcome(result) {}

  /// Takes over `started`.
  request_core(request_state* started, void (*dropper)(request_state*) noexcept)
      : stage(state::active), op(started), drop(dropper) {}

  request_core(request_core&& other) noexcept { *this = std::move(other); }

  request_core& operator=(request_core&& other) noexcept {
    if (this == &other) return *this;
    if (op != nullptr) drop(op);
    op = std::exchange(other.op, nullptr);
    kept = std::move(other.kept);
    stage = std::exchange(other.stage, state::empty);
    outcome = other.outcome;
    drop = other.drop;
    return *this;
  }

  ~request_core() {
    if (op != nullptr) drop(op);
  }

  /// An active request has not been reported by a function that waits for several.
  enum class state : std::uint8_t { empty, active, reported };

  /// It is set last, and is not next to another pointer: a move would load both at once, which defeats store
  /// forwarding.
  std::unique_ptr<kept_operands> kept;
  state stage = state::empty;
  request_state* op = nullptr;  ///< Owned.
  status outcome;
  void (*drop)(request_state*) noexcept =
      nullptr;  ///< Cancels or completes the operation if it is pending, and destroys it.
};

using request_list = std::span<request_core* const>;

}  // namespace shmwin::detail
