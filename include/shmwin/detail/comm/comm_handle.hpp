#pragma once

#include <exception>
#include <memory>
#include <utility>

#include <shmwin/detail/comm/endpoint.hpp>

namespace shmwin::detail {

/// While one lives, the rank has not left `scope` of its communicator.
class membership {
 public:
  membership(std::shared_ptr<endpoint> end, departure_scope scope, std::shared_ptr<const membership> enclosing = {})
      : enclosing_(std::move(enclosing)), end_(std::move(end)), scope_(scope) {}
  membership(const membership&) = delete;
  membership& operator=(const membership&) = delete;
  ~membership() { end_->leave(scope_); }

 private:
  const std::shared_ptr<const membership> enclosing_;  // ends later
  const std::shared_ptr<endpoint> end_;
  const departure_scope scope_;
};

/// What a communicator and its `node()` hold in common. When it goes, the program can start no more calls on them. The
/// rank then leaves the communicator, or once its pending requests there have been waited for.
class comm_handle {
 public:
  explicit comm_handle(std::shared_ptr<endpoint> e) : end(std::move(e)) {
    auto halos = std::make_shared<const membership>(end, departure_scope::halos);
    end->halo_membership = halos;
    membership_ = std::make_shared<const membership>(end, departure_scope::communicator, std::move(halos));
  }

  comm_handle(const comm_handle&) = delete;
  comm_handle& operator=(const comm_handle&) = delete;

  ~comm_handle() {
    if (std::uncaught_exceptions() > exceptions_) end->mark_unwound();
    if (end->self().closed || !end->self().progress->busy()) return;
    request_state::retain_for(end->self(), membership_,
                              [&](const request_state& op) { return op.needs_communicator(*end); });
  }

  const std::shared_ptr<endpoint> end;

 private:
  std::shared_ptr<const membership> membership_;
  int exceptions_ = std::uncaught_exceptions();
};

inline comm_ptr make_comm(const std::shared_ptr<group>& shared, int rank, channel_leases channels) {
  const auto handle = std::make_shared<comm_handle>(std::make_shared<endpoint>(shared, rank, std::move(channels)));
  return {handle, &handle->end->world};
}

}  // namespace shmwin::detail
