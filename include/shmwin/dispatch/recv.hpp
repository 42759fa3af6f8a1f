#pragma once

#include <cstddef>
#include <type_traits>
#include <vector>

#include <shmwin/dispatch/detail/message_buffers.hpp>
#include <shmwin/dispatch/detail/sink.hpp>
#include <shmwin/dispatch/probe.hpp>
#include <shmwin/dispatch/request.hpp>

namespace shmwin {

// A message may be shorter than its buffer. One that is longer, or no whole number of elements, is discarded, and its
// receive throws usage_error.

/// A message whose length was not known.
template <class T>
struct message {
  std::vector<detail::assignable_t<T>> values;  ///< What was sent.
  int source = no_rank;                         ///< The sender.
  int tag = any_tag;                            ///< The sender's tag.
};

/// Waits for the first message that matches. `source` may be `any_source`, and `tag` may be `any_tag`.
template <backend_policy B, output Out>
status recv(const comm<B>& c, Out&& out, int source, int tag = 0, call_site site = call_site::current()) {
  return detail::recv(detail::access::view_of(c), detail::erase_message_buffer(out, "recv", site), {source, tag}, site);
}

/// Receives a message that was claimed on `c`.
template <backend_policy B, output Out>
status recv(const comm<B>& c, Out&& out, claimed_message&& claimed, call_site site = call_site::current()) {
  return detail::recv(detail::access::view_of(c), detail::erase_message_buffer(out, "recv", site), claimed.as_source(),
                      site);
}

/// The non-blocking form. Receives are matched in the order in which they were made.
template <backend_policy B, output Out>
[[nodiscard]] request<> irecv(const comm<B>& c, Out&& out, int source, int tag = 0,
                              call_site site = call_site::current()) {
  return request<>{
      detail::irecv(detail::access::view_of(c), detail::erase_message_buffer(out, "irecv", site), {source, tag}, site)};
}

/// The non-blocking form, for a claimed message.
template <backend_policy B, output Out>
[[nodiscard]] request<> irecv(const comm<B>& c, Out&& out, claimed_message&& claimed,
                              call_site site = call_site::current()) {
  return request<>{detail::irecv(detail::access::view_of(c), detail::erase_message_buffer(out, "irecv", site),
                                 claimed.as_source(), site)};
}

/// Receives a message of any length. Packed data travels as `std::byte`.
template <class T, backend_policy B>
  requires detail::bytewise<T> && detail::self_contained<T>
[[nodiscard]] message<T> recv_message(const comm<B>& c, int source, int tag = 0,
                                      call_site site = call_site::current()) {
  detail::as_vector<T> values;
  const auto make_room = [&](std::size_t bytes) {
    return detail::message_buffer{detail::bytes_of(values.room(bytes / sizeof(T))), sizeof(T)};
  };
  const status got = detail::recv_message(detail::access::view_of(c), make_room, source, tag, site);
  return {values.result(), got.source, got.tag};
}

/// Sends and receives at once, and so never deadlocks. `in` may overlap `out`.
template <backend_policy B, buffer In, output Out>
status sendrecv(const comm<B>& c, const In& in, int dest, Out&& out, int source, int tag = 0,
                call_site site = call_site::current()) {
  return detail::sendrecv(detail::access::view_of(c), detail::erase_message_buffer(in, "sendrecv", site), dest,
                          detail::erase_message_buffer(out, "sendrecv", site), source, tag, site);
}

}  // namespace shmwin
