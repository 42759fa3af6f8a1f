#pragma once

#include <cstddef>
#include <memory>

#include <shmwin/detail/comm/endpoint.hpp>
#include <shmwin/observer.hpp>

namespace shmwin::detail {

/// What an event says beyond the call itself.
struct particulars {
  int peer = no_rank;
  int tag = any_tag;
  std::size_t bytes = 0;
};

/// Tells the communicator's observer, if it has one, of the call in whose scope this lives.
class observed {
 public:
  /// `describe()` gives the particulars, and is called only if there is an observer.
  template <class Describe>
  [[gnu::always_inline]] observed(const comm_state& comm, operation kind, bool nonblocking, call_site site,
                                  Describe describe) {
    if (comm.owner.watcher != nullptr) [[unlikely]]
      state_ = begin(comm, kind, nonblocking, site, describe());
  }
  [[gnu::always_inline]] observed(const comm_state& comm, operation kind, call_site site, particulars known = {})
      : observed(comm, kind, false, site, [&] { return known; }) {}
  observed(const observed&) = delete;
  observed& operator=(const observed&) = delete;

  [[gnu::always_inline]] ~observed() {
    if (state_ != nullptr) [[unlikely]]
      end(state_);
  }

  /// For the end of the call.
  void update(particulars now) const {
    if (state_ == nullptr) return;
    state_->what.peer = now.peer;
    state_->what.tag = now.tag;
    state_->what.bytes = now.bytes;
  }

 private:
  struct state {
    observer& watcher;
    rank_state& self;
    const endpoint* owner;
    event what;

    [[nodiscard]] callback_state inside() const { return {running_callback.mid_call, true, owner}; }
  };

  /// Nothing is told once the ranks have ended, when the observer may be gone.
  [[gnu::noinline]] static state* begin(const comm_state& comm, operation kind, bool nonblocking, call_site site,
                                        particulars p) noexcept {
    if (comm.self().closed || running_callback.observing) return nullptr;
    try {
      auto s = std::make_unique<state>(
          state{*comm.owner.watcher,
                comm.self(),
                &comm.owner,
                {kind, nonblocking, comm.rank, comm.ranks[comm.rank].origin, p.peer, p.tag, p.bytes, site}});
      const callback_scope scope{s->inside()};
      s->watcher.begin(s->what);
      return s.release();
    } catch (...) {
      comm.self().fail(fault::current());
      return nullptr;
    }
  }

  [[gnu::noinline]] static void end(state* owned) noexcept {
    const std::unique_ptr<state> s{owned};
    try {
      const callback_scope scope{s->inside()};
      s->watcher.end(s->what);
    } catch (...) {
      s->self.fail(fault::current());
    }
  }

  state* state_ = nullptr;
};

}  // namespace shmwin::detail
