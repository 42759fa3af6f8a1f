#pragma once

#include <exception>
#include <memory>
#include <utility>

#include <shmwin/detail/message/request_wait.hpp>

namespace shmwin::detail {

// How an operation is handed to the program as a request, and what happens when the program drops that.

[[gnu::noinline]] inline void abandon(request_state& op) noexcept {
  rank_state& own = op.end->self();
  if (own.closed) return op.withdraw(own);
  if (op.cancel()) return;
  try {
    const auto poll = [&] { return op.poll(own); };
    if (std::uncaught_exceptions() <= op.exceptions && !own.failed())
      return require_between_calls(), await(own, op, op, poll);
    if (!own.failed()) return wait(own, unwinding_wait{op}, poll);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the ranks fail, which every later call will say
  }
  if (!own.closed) own.fail_unwinding();
  op.withdraw(own);
}

inline void drop_operation(request_state* op) noexcept {
  const std::unique_ptr<request_state> owned{op};
  if (!op->done()) abandon(*op);
}

/// An operation that is over is kept only for its error, or for an observer of the wait.
inline request_core request_of(endpoint& end, std::unique_ptr<request_state> op) {
  if (!op->done() || end.watcher != nullptr) {
    op->end = end.shared_from_this();
    op->exceptions = std::uncaught_exceptions();
  } else if (!op->has_error()) {
    return request_core{op->outcome};
  }
  return {op.release(), &drop_operation};
}

/// The request of a call that needed no operation.
[[gnu::always_inline]] inline request_core finished_request(endpoint& end, status outcome = {}) {
  if (end.watcher == nullptr) return request_core{outcome};
  auto op = std::make_unique<request_state>();
  op->outcome = outcome;
  op->finish();
  return request_of(end, std::move(op));
}

}  // namespace shmwin::detail
