#pragma once

#include <memory>
#include <utility>

#include <shmwin/dispatch/detail/message_buffers.hpp>
#include <shmwin/dispatch/detail/operands.hpp>

namespace shmwin {

/// Returns when `in` is free again. Up to 4 KiB, and to the caller itself, that needs no matching receive first.
/// Within a node the message orders the sender's earlier accesses to windows before the receiver's later ones.
template <backend_policy B, buffer In>
void send(const comm<B>& c, const In& in, int dest, int tag = 0, call_site site = call_site::current()) {
  detail::send(detail::access::view_of(c), detail::erase_message_buffer(in, "send", site), dest, tag, site);
}

/// The non-blocking form.
template <backend_policy B, buffer In>
[[nodiscard]] request<> isend(const comm<B>& c, In&& in, int dest, int tag = 0, call_site site = call_site::current()) {
  struct input {
    detail::kept<In> buffer;
  };
  const auto keep = [&](std::unique_ptr<detail::kept_operands>& operands) {
    auto* const kept = new detail::kept_on_heap<input>{std::forward<In>(in)};
    operands.reset(kept);
    return detail::bytes_of(detail::span_of(kept->operands.buffer));
  };
  detail::function_ref<detail::byte_span(std::unique_ptr<detail::kept_operands>&)> keeper;
  if constexpr (!detail::borrowed<detail::kept<In>>) keeper = keep;
  return request<>{detail::isend(detail::access::view_of(c), detail::erase_message_buffer(in, "isend", site), dest, tag,
                                 site, keeper)};
}

}  // namespace shmwin
