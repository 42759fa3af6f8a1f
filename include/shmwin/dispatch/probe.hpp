#pragma once

#include <memory>
#include <optional>
#include <utility>

#include <shmwin/comm.hpp>
#include <shmwin/detail/entry/messages.hpp>

namespace shmwin {

/// A message that has been taken out of matching. `recv` or `irecv` receives it; dropping it discards it.
class claimed_message : public envelope {
 public:
  /// As if from `no_rank`.
  claimed_message() = default;

  /// For the library's own use.
  explicit claimed_message(detail::probe_result&& result) : envelope(result.found), taken_(std::move(result.taken)) {}

  /// The same.
  [[nodiscard]] detail::message_source as_source() const { return {source, tag, true, taken_.get()}; }

 private:
  std::unique_ptr<detail::claim> taken_;
};

/// Waits for a message that matches, and leaves it to be received.
template <backend_policy B>
[[nodiscard]] envelope probe(const comm<B>& c, int source, int tag = 0, call_site site = call_site::current()) {
  return detail::probe(detail::access::view_of(c), operation::probe, true, source, tag, site)
      .value_or(detail::probe_result{})
      .found;
}

/// The same, if one has come.
template <backend_policy B>
[[nodiscard]] std::optional<envelope> try_probe(const comm<B>& c, int source, int tag = 0,
                                                call_site site = call_site::current()) {
  const auto next = detail::probe(detail::access::view_of(c), operation::probe, false, source, tag, site);
  return next ? std::optional{next->found} : std::nullopt;
}

/// Waits for a message that matches, and takes it out of matching.
template <backend_policy B>
[[nodiscard]] claimed_message claim(const comm<B>& c, int source, int tag = 0, call_site site = call_site::current()) {
  return claimed_message{detail::probe(detail::access::view_of(c), operation::claim, true, source, tag, site)
                             .value_or(detail::probe_result{})};
}

/// The same, if one has come.
template <backend_policy B>
[[nodiscard]] std::optional<claimed_message> try_claim(const comm<B>& c, int source, int tag = 0,
                                                       call_site site = call_site::current()) {
  auto next = detail::probe(detail::access::view_of(c), operation::claim, false, source, tag, site);
  return next ? std::optional{claimed_message{std::move(*next)}} : std::nullopt;
}

}  // namespace shmwin
