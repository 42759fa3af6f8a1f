#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include <shmwin/detail/base/heap_bytes.hpp>
#include <shmwin/detail/message/message_call.hpp>

namespace shmwin::detail {

// The blocking halves of sends and receives.

/// Most short messages need no operation, and no lock.
[[gnu::flatten]] inline bool sent_at_once(const addressing& a, const message_buffer& in) {
  if (a.peer == no_rank) return true;
  mailbox& mail = a.comm.owner.mail;
  mail.hear_of_holds();
  const int to = a.comm.ranks[a.peer].origin;
  const bool goes_on = a.nonblocking || a.kind == operation::sendrecv;
  return mail.sends_eagerly(to, in.bytes, a.comm.owner.windows, goes_on) &&
         mail.out.send_at_once(to, message_call::head_of(a.comm, a.tag, in.shape), in.bytes);
}

[[gnu::noinline]] inline void send_and_wait(const addressing& a, const message_buffer& in) {
  message_call op{a, in};
  op.send();
  op.await_end();
}

/// Most short messages that have already come need no operation.
inline bool received_at_once(const addressing& a, const message_buffer& out, status& got) {
  if (a.peer == no_rank) return true;
  if (a.peer != any_source && !a.comm.is_near(a.peer)) return false;
  return a.comm.owner.mail.receive_at_once({a.comm.context, a.peer, a.tag}, out, !a.nonblocking, got);
}

[[gnu::noinline]] inline status receive_and_wait(const addressing& a, const message_buffer& out,
                                                 std::unique_ptr<unexpected_message> claimed) {
  message_call op{a, out};
  op.receive(std::move(claimed));
  op.await_end();
  op.rethrow_error();
  return op.outcome;
}

inline status receive(const addressing& a, const observed& scope, const message_buffer& out,
                      std::unique_ptr<unexpected_message> claimed = {}) {
  status got;
  if (claimed || !received_at_once(a, out, got)) got = receive_and_wait(a, out, std::move(claimed));
  scope.update({got.source, got.tag, got.count * out.element_size});
  return got;
}

inline status send_and_receive(const addressing& to, message_buffer in, const addressing& from,
                               const message_buffer& out) {
  const observed scope = to.observe(in.bytes.size());
  if (sent_at_once(to, in)) {
    status got;
    return received_at_once(from, out, got) ? got : receive_and_wait(from, out, {});
  }
  heap_bytes copy;
  if (overlap(in.bytes, out.bytes)) {
    copy = heap_bytes{in.bytes.size()};
    copy_bytes(copy.data(), in.bytes.data(), in.bytes.size());
    in.bytes = {copy.data(), in.bytes.size()};
  }
  message_call sending{to, in};
  message_call receiving{from, out};
  try {
    sending.send();
    from.peer == no_rank ? receiving.finish() : receiving.receive();
    receiving.await_end();
    sending.await_end();
  } catch (...) {
    sending.withdraw(to.comm.self());
    throw;
  }
  receiving.rethrow_error();
  return receiving.outcome;
}

}  // namespace shmwin::detail
