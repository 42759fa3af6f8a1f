#pragma once

#include <concepts>
#include <memory>
#include <utility>

#include <shmwin/detail/base/call_site.hpp>
#include <shmwin/detail/entry/requests.hpp>
#include <shmwin/fwd.hpp>

namespace shmwin {

namespace detail {

struct request_access {
  static request_core& core_of(auto& request) { return request.core_; }
};

}  // namespace detail

/// A non-blocking call under way. It borrows lvalue ranges and spans, copies input values and owns rvalue containers.
///
/// Dropping a pending request cancels it if it is an unmatched receive, and otherwise completes it. If an exception
/// drops one that the other ranks do not complete, the ranks fail. Every wait in the library advances all of the rank's
/// requests.
template <class Result>
class [[nodiscard]] request {
 public:
  /// Is empty: there is nothing to wait for.
  request() = default;

  /// For the library's own use.
  explicit request(detail::request_core core, Result (*take)(detail::kept_operands&) = nullptr)
      : core_(std::move(core)), take_(take) {}

  /// Forgets the result of another request, so that one container holds all kinds.
  template <class Other>
    requires std::same_as<Result, status>
  request(request<Other>&& other) noexcept : core_(std::move(detail::request_access::core_of(other))) {}

  /// Whether it still has a call's result to give.
  explicit operator bool() const { return core_.stage != detail::request_core::state::empty; }

  /// Returns the call's result, or throws its error, and leaves the request empty.
  /// A `request<>` that is empty returns its last status again; any other throws usage_error.
  Result wait(call_site site = call_site::current()) {
    if (core_.op != nullptr) detail::wait(core_, site);
    const bool was_empty = !*this;
    core_.stage = detail::request_core::state::empty;
    const std::unique_ptr<detail::kept_operands> kept = std::move(core_.kept);
    if constexpr (std::same_as<Result, status>) {
      if (take_ == nullptr || was_empty) return core_.outcome;
    }
    if (was_empty)
      detail::raise<usage_error>(
          {"wait at ", detail::line_of(site), ": the request is empty, or has already given its result"});
    return take_(*kept);
  }

  /// Advances the rank's requests, and says whether `wait` would return at once.
  [[nodiscard]] bool test(call_site site = call_site::current()) { return detail::test(core_, site); }

  /// Cancels a receive that no message has matched, and says whether it did. Other requests go on.
  bool cancel(call_site site = call_site::current()) { return detail::cancel(core_, site); }

 private:
  friend detail::request_access;

  detail::request_core core_;
  Result (*take_)(detail::kept_operands&) = nullptr;
};

}  // namespace shmwin
