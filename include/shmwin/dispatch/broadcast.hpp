#pragma once

#include <type_traits>

#include <shmwin/dispatch/detail/execute.hpp>

namespace shmwin {

namespace detail {

template <class In, class Sink>
struct broadcastv_operands {
  static constexpr bool only_borrows = false;

  template <operation Kind>
  resizing_args erased(const comm_view& /*view*/, int root, call_site site) {
    resizing_args a{Kind, root, site, kind_of<typename Sink::element>};
    a.in = detail::erased(span_of(in));
    a.resize = sink;
    return a;
  }

  In in;
  Sink sink;
};

template <class In, class Sink>
struct operands_for<operation::broadcastv, In, Sink> : std::type_identity<broadcastv_operands<In, Sink>> {};

}  // namespace detail

/// Copies the root's `data` over every other rank's, which has the same length. The root need not wait for them.
template <backend_policy B, output Data>
void broadcast(const comm<B>& c, Data&& data, int root, call_site site = call_site::current()) {
  detail::execute<operation::broadcast>(c, site, root, data, detail::to(data));
}

/// The non-blocking form.
template <backend_policy B, output Data>
[[nodiscard]] request<> ibroadcast(const comm<B>& c, Data&& data, int root, call_site site = call_site::current()) {
  return detail::launch<operation::broadcast>(c, site, root, data, detail::to(data));
}

/// As `broadcast`, but every other rank's container is first resized to the length of the root's.
template <backend_policy B, resizable Container>
void broadcastv(const comm<B>& c, Container&& data, int root, call_site site = call_site::current()) {
  detail::execute<operation::broadcastv>(c, site, root, data, detail::to(data));
}

/// The non-blocking form.
template <backend_policy B, resizable Container>
[[nodiscard]] request<> ibroadcastv(const comm<B>& c, Container&& data, int root,
                                    call_site site = call_site::current()) {
  return detail::launch<operation::broadcastv>(c, site, root, data, detail::to(data));
}

}  // namespace shmwin
