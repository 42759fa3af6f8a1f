#pragma once

#include <mutex>
#include <string>

#include <shmwin/backend/mpi/calls.hpp>
#include <shmwin/detail/base/call_site.hpp>
#include <shmwin/detail/progress/request_state.hpp>

namespace shmwin::detail::mpi {

/// A request of the application's own.
class adopted final : public request_state, progress_hook {
 public:
  adopted(rank_state& self, MPI_Request request, call_site site) : self_(self), request_(request), site_(site) {
    const std::scoped_lock guard{*self.progress};
    enlist(self);
    self.progress->hooks.push_back(*this);
  }

  ~adopted() override {
    const std::scoped_lock guard{*self_.progress};
    progress_hook::unlink();
  }

  [[nodiscard]] std::string describe() const override { return text({"adopt at ", line_of(site_)}); }

 private:
  bool advance() noexcept override {
    if (done() || self_.closed) return false;
    try {
      if (!test()) return false;
    } catch (const error&) {
      set_error(std::current_exception());
    }
    progress_hook::unlink();
    finish();
    return true;
  }

  /// MPI leaves the status of a send undefined, so it starts as that of no message.
  bool test() {
    MPI_Status s{};
    s.MPI_SOURCE = MPI_PROC_NULL;
    int over = 0;
    SHMWIN_MPI(MPI_Test, &request_, &over, &s);
    if (over == 0) return self_.awaited.store(waiter::awaits_network, std::memory_order_relaxed), false;
    int cancelled = 0;
    SHMWIN_MPI(MPI_Test_cancelled, &s, &cancelled);
    outcome.cancelled = cancelled != 0;
    if (s.MPI_SOURCE < 0 || outcome.cancelled) return true;
    const int bytes = length_of(s);
    outcome = {s.MPI_SOURCE, s.MPI_TAG, bytes == MPI_UNDEFINED ? SIZE_MAX : index(bytes)};
    return true;
  }

  rank_state& self_;
  MPI_Request request_;
  call_site site_;
};

}  // namespace shmwin::detail::mpi
