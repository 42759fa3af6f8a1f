#pragma once

#include <memory>
#include <optional>
#include <utility>

#include <shmwin/detail/erased/claim.hpp>
#include <shmwin/detail/message/message_call.hpp>

namespace shmwin::detail {

class held_claim final : public claim {
 public:
  held_claim(endpoint& end, call_site site) : end_(end.shared_from_this()), site_(site) {}
  held_claim(const held_claim&) = delete;
  held_claim& operator=(const held_claim&) = delete;

  /// A long message's sender is waiting. A receive with no room tells it that its buffer is free.
  ~held_claim() override {
    if (!message || message->head.kind != packet::type::rts) return;
    try {
      message_call op{{end_->world, operation::recv, false, any_source, any_tag, site_, true}, {}};
      op.receive(std::move(message));
      op.await_end();
    } catch (...) {
      if (!end_->self().closed) end_->self().fail(fault::current());
    }
  }

  /// Throws usage_error unless `taken` was claimed on `comm`, and has not been received yet.
  [[nodiscard]] static std::unique_ptr<unexpected_message> release(claim* taken, const comm_state& comm) {
    auto* const self = static_cast<held_claim*>(taken);
    if (self == nullptr || !self->message) raise<usage_error>({"the claimed message has already been received"});
    if (self->end_.get() != &comm.owner || self->message->key.context != comm.context)
      raise<usage_error>({"the message was claimed on another communicator"});
    return std::move(self->message);
  }

  std::unique_ptr<unexpected_message> message;

 private:
  std::shared_ptr<endpoint> end_;
  call_site site_;
};

/// Looks for the next match, and takes it if it `claims`.
class search final : public message_call {
 public:
  search(const addressing& a, bool claims) : message_call(a, {}), claims_(claims) {}

  bool operator()() {
    taken = mail().look_for(
        key, [&](unexpected_message& a) { return found = {a.head.source, a.head.tag, a.length()}, claims_; });
    return found.has_value();
  }

  std::optional<envelope> found;
  std::unique_ptr<unexpected_message> taken;

 private:
  [[nodiscard]] bool is_in_time() const override {
    bool there = false;
    mail().settle();
    mail().look_for(key, [&](unexpected_message&) { return there = true, false; });
    return there;
  }

  bool claims_;
};

/// Without `waits`, nothing if no message matches yet.
inline std::optional<probe_result> find_message(const addressing& a, bool claims, bool waits) {
  if (a.peer == no_rank) return probe_result{};
  auto taken = claims ? std::make_unique<held_claim>(a.comm.owner, a.site) : nullptr;
  search s{a, claims};
  if (waits) {
    a.comm.self().awaited.store(rank_state::awaits_anyone, std::memory_order_relaxed);
    wait(a.comm.self(), s, s);
  } else if (!s()) {
    a.comm.self().progress->advance();
    a.comm.self().pass_time();
  }
  if (!s.found) return {};
  if (claims) taken->message = std::move(s.taken);
  return probe_result{*s.found, std::move(taken)};
}

}  // namespace shmwin::detail
