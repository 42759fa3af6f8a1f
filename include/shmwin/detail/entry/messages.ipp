#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include <shmwin/detail/entry/messages.hpp>  // NOLINT(misc-header-include-cycle): header-only, it includes this
#include <shmwin/detail/message/point_to_point.hpp>
#include <shmwin/detail/message/probing.hpp>
#include <shmwin/detail/message/request_handle.hpp>

namespace shmwin::detail {

SHMWIN_DECL void send(const comm_view* view, const message_buffer& in, int dest, int tag, call_site site) try {
  const addressing a{state_of(view), operation::send, false, dest, tag, site, false};
  const observed scope = a.observe(in.bytes.size());
  if (!sent_at_once(a, in)) send_and_wait(a, in);
} catch (const error&) {
  rethrow_from(operation::send, site);
}

SHMWIN_DECL request_core isend(const comm_view* view, const message_buffer& in, int dest, int tag, call_site site,
                               function_ref<byte_span(std::unique_ptr<kept_operands>&)> keep) try {
  const addressing a{state_of(view), operation::send, true, dest, tag, site, false};
  const observed scope = a.observe(in.bytes.size());
  if (sent_at_once(a, in)) return finished_request(a.comm.owner);
  std::unique_ptr<kept_operands> kept;
  auto op = std::make_unique<message_call>(a, message_buffer{keep ? keep(kept) : in.bytes, in.element_size, in.shape});
  op->send();
  request_core started = request_of(a.comm.owner, std::move(op));
  started.kept = std::move(kept);
  return started;
} catch (const error&) {
  rethrow_from(operation::send, true, site);
}

inline std::unique_ptr<unexpected_message> claimed_by(const message_source& source, const comm_state& comm) {
  return source.is_claimed && source.rank != no_rank ? held_claim::release(source.claimed, comm) : nullptr;
}

SHMWIN_DECL status recv(const comm_view* view, const message_buffer& out, const message_source& source,
                        call_site site) try {
  const addressing a{state_of(view), operation::recv, false, source.rank, source.tag, site, true};
  const observed scope = a.observe(out.bytes.size());
  return receive(a, scope, out, claimed_by(source, a.comm));
} catch (const error&) {
  rethrow_from(operation::recv, site);
}

SHMWIN_DECL request_core irecv(const comm_view* view, const message_buffer& out, const message_source& source,
                               call_site site) try {
  const addressing a{state_of(view), operation::recv, true, source.rank, source.tag, site, true};
  const observed scope = a.observe(out.bytes.size());
  if (status got; (!source.is_claimed || a.peer == no_rank) && received_at_once(a, out, got))
    return finished_request(a.comm.owner, got);
  auto op = std::make_unique<message_call>(a, out);
  op->receive(claimed_by(source, a.comm));
  return request_of(a.comm.owner, std::move(op));
} catch (const error&) {
  rethrow_from(operation::recv, true, site);
}

SHMWIN_DECL status recv_message(const comm_view* view, function_ref<message_buffer(std::size_t)> make_room, int source,
                                int tag, call_site site) try {
  const addressing a{state_of(view), operation::recv, false, source, tag, site, true};
  const observed scope = a.observe(0);
  const probe_result next = find_message(a, true, true).value_or(probe_result{});
  const message_buffer out = make_room(next.found.bytes);
  return receive(a, scope, out, claimed_by({next.found.source, tag, true, next.taken.get()}, a.comm));
} catch (const error&) {
  rethrow_from("recv_message", site);
}

SHMWIN_DECL status sendrecv(const comm_view* view, const message_buffer& in, int dest, const message_buffer& out,
                            int source, int tag, call_site site) try {
  const comm_state& comm = state_of(view);
  return send_and_receive({comm, operation::sendrecv, false, dest, tag, site, false}, in,
                          {comm, operation::sendrecv, false, source, tag, site, true}, out);
} catch (const error&) {
  rethrow_from(operation::sendrecv, site);
}

SHMWIN_DECL std::optional<probe_result> probe(const comm_view* view, operation kind, bool waits, int source, int tag,
                                              call_site site) try {
  const addressing a{state_of(view), kind, false, source, tag, site, true};
  const observed scope = a.observe(0);
  std::optional<probe_result> next = find_message(a, kind == operation::claim, waits);
  if (next) scope.update({next->found.source, next->found.tag, next->found.bytes});
  return next;
} catch (const error&) {
  rethrow_from(kind, site);
}

}  // namespace shmwin::detail
