#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/base/function_ref.hpp>
#include <shmwin/detail/base/linkage.hpp>
#include <shmwin/detail/erased/claim.hpp>
#include <shmwin/detail/erased/comm_view.hpp>
#include <shmwin/detail/erased/message_buffer.hpp>
#include <shmwin/detail/erased/request_core.hpp>
#include <shmwin/operation.hpp>

namespace shmwin::detail {

/// Which message a receive takes: the first that matches, or one that was claimed from that source.
struct message_source {
  int rank;
  int tag;
  bool is_claimed = false;
  claim* claimed = nullptr;
};

SHMWIN_DECL void send(const comm_view* view, const message_buffer& in, int dest, int tag, call_site site);

/// If the data cannot go at once and `keep` is set, that moves it into the request's operands, and returns it there.
SHMWIN_DECL request_core isend(const comm_view* view, const message_buffer& in, int dest, int tag, call_site site,
                               function_ref<byte_span(std::unique_ptr<kept_operands>&)> keep);

SHMWIN_DECL status recv(const comm_view* view, const message_buffer& out, const message_source& source, call_site site);
SHMWIN_DECL request_core irecv(const comm_view* view, const message_buffer& out, const message_source& source,
                               call_site site);

/// `make_room(bytes)` is called when the length is known.
SHMWIN_DECL status recv_message(const comm_view* view, function_ref<message_buffer(std::size_t)> make_room, int source,
                                int tag, call_site site);

SHMWIN_DECL status sendrecv(const comm_view* view, const message_buffer& in, int dest, const message_buffer& out,
                            int source, int tag, call_site site);

/// `kind` is `probe` or `claim`. Without `waits` it returns nothing if no message matches yet.
SHMWIN_DECL std::optional<probe_result> probe(const comm_view* view, operation kind, bool waits, int source, int tag,
                                              call_site site);

}  // namespace shmwin::detail

#ifndef SHMWIN_SEPARATE_COMPILATION
#include <shmwin/detail/entry/messages.ipp>
#endif
