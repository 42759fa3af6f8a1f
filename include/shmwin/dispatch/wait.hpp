#pragma once

#include <cstddef>
#include <optional>
#include <ranges>
#include <vector>

#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/dispatch/request.hpp>

namespace shmwin {

// Each request is reported once, and empty ones are skipped. One that has been reported keeps its result for `wait()`.

namespace detail {

template <class Result>
void takes_a_request(request<Result>&);  // a lambda in the concept would do, but for nvcc

}  // namespace detail

/// A range of requests, which may belong to different communicators.
template <class Range>
concept request_range = std::ranges::forward_range<Range> &&
                        requires(std::ranges::range_reference_t<Range> r) { detail::takes_a_request(r); };

namespace detail {

template <class Requests>
small_vector<request_core*> cores_of(Requests& requests) {
  small_vector<request_core*> all;
  for (auto& r : requests) all.push_back(&request_access::core_of(r));
  return all;
}

}  // namespace detail

/// Waits for all, and then throws the first error if any had one.
template <request_range Requests>
void wait_all(Requests&& requests, call_site site = call_site::current()) {
  detail::wait_all(detail::cores_of(requests), site);
}

/// Waits for one, and returns its index; or nothing, if none is left.
template <request_range Requests>
[[nodiscard]] std::optional<std::size_t> wait_any(Requests&& requests, call_site site = call_site::current()) {
  const std::vector<std::size_t> done = detail::wait_some(detail::cores_of(requests), 1, "wait_any", site);
  return done.empty() ? std::nullopt : std::optional{done.front()};
}

/// Waits for at least one, and returns the indices of all that are done; or none, if none is left.
template <request_range Requests>
[[nodiscard]] std::vector<std::size_t> wait_some(Requests&& requests, call_site site = call_site::current()) {
  return detail::wait_some(detail::cores_of(requests), SIZE_MAX, "wait_some", site);
}

/// Advances them, and returns the indices of those that are done, without waiting.
template <request_range Requests>
[[nodiscard]] std::vector<std::size_t> test_some(Requests&& requests, call_site site = call_site::current()) {
  return detail::test_some(detail::cores_of(requests), site);
}

}  // namespace shmwin
