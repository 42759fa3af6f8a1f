#pragma once

#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <shmwin/comm.hpp>

namespace shmwin {

namespace detail {

struct the_body_must_take_one_comm_by_reference;

}  // namespace detail

/// What `run` calls. It is not `std::invocable`, whose workings would head every error inside a generic lambda.
template <class Body, class Backend>
concept rank_body = requires(Body& body, comm<Backend>& world) { body(world); };

/// Calls `body(comm<Backend>&)` on every rank, and rethrows the first error. Collective over the processes.
/// A process's first rank runs on the calling thread; all of its ranks call the same `body` object at once.
/// Returns what `body` returned on that rank, by value, unless that is a reference or cannot be moved.
template <backend_policy Backend, rank_body<Backend> Body>
auto run(const Backend& backend, Body&& body, const options& opts = {}, call_site site = call_site::current()) {
  using result = std::remove_cv_t<decltype(body(std::declval<comm<Backend>&>()))>;
  constexpr bool returns = std::is_object_v<result> && std::is_move_constructible_v<result>;
  std::optional<std::conditional_t<returns, result, int>> first;
  const std::vector<detail::comm_ptr> ranks = detail::start_ranks(backend, opts, "run", site);
  const auto call = [&](const detail::comm_ptr& rank) {
    comm<Backend> world = detail::access::make<Backend>(rank);
    if constexpr (returns) {
      result own = body(world);
      if (rank == ranks.front()) first.emplace(std::move(own));
    } else {
      static_cast<void>(body(world));
    }
  };
  detail::run_ranks(ranks, call, site);
  if constexpr (returns)
    return std::move(first).value();  // NOLINT(bugprone-unchecked-optional-access): or it has thrown
}

/// \cond
template <backend_policy Backend, class Body>
  requires(!rank_body<Body, Backend>)
detail::the_body_must_take_one_comm_by_reference run(const Backend&, Body&&, const options& = {}) = delete;
/// \endcond

}  // namespace shmwin
