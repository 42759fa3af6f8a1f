#pragma once

#include <cstdint>
#include <string>

#include <shmwin/detail/base/call_site.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/comm/endpoint.hpp>
#include <shmwin/detail/erased/request_core.hpp>
#include <shmwin/detail/progress/request_state.hpp>

namespace shmwin::detail {

/// A call of the program's that waits until any of some requests is done.
class request_wait final : public wait_target {
 public:
  request_wait(const rank_state& self, request_list requests, const char* call, call_site site)
      : self_(self), requests_(requests), call_(call), site_(site) {}

  /// "wait_any at ring.cpp:14 for irecv(rank 1, tag 0) at ring.cpp:12, or 3 more"
  [[nodiscard, gnu::cold]] std::string describe() const override {
    const list all = operations();
    return text({call_, " at ", line_of(site_), " for ", all[0]->describe(),
                 all.size() > 1 ? text({", or ", all.size() - 1, " more"}) : ""});
  }
  [[nodiscard, gnu::cold]] std::string describe_wait() const override { return operations()[0]->describe_wait(); }

  [[gnu::cold]] void check_hope() const override {
    const list all = operations();
    for (const request_state* p : all) {
      if (!p->is_hopeless()) return;
    }
    all[0]->check_hope();
  }

  [[gnu::cold]] void add_awaited(wait_set& awaited) const override {
    for (const request_state* p : operations())
      p->end->self().rank == self_.rank && !p->done() ? p->add_awaited(awaited) : awaited.leave_open();
  }

  [[nodiscard, gnu::cold]] std::uint64_t context() const override {
    const list all = operations();
    for (const request_state* p : all) {
      if (p->end != all[0]->end) return 0;
    }
    return all[0]->context();
  }

  [[nodiscard, gnu::cold]] bool needs(int origin) const override {
    bool any = false;
    for (const request_state* p : operations()) any = any || (&p->end->self() == &self_ && p->needs(origin));
    return any;
  }

 private:
  using list = small_vector<const request_state*>;

  /// At least one.
  [[nodiscard]] list operations() const {
    list all;
    for (const request_core* r : requests_) {
      if (r->stage == request_core::state::active && r->op != nullptr) all.push_back(r->op);
    }
    return all;
  }

  const rank_state& self_;
  request_list requests_;
  const char* call_;
  call_site site_;
};

/// The wait for a request that an exception is destroying. It gives up where an ordinary wait would fail the ranks or
/// hang, so that the exception gets to say what went wrong.
class unwinding_wait final : public wait_target {
 public:
  explicit unwinding_wait(const request_state& op) : op_(op) {}

  [[nodiscard]] std::string describe() const override { return op_.describe(); }
  [[nodiscard]] std::string describe_wait() const override { return op_.describe_wait(); }
  void add_awaited(wait_set& awaited) const override { op_.add_awaited(awaited); }
  [[nodiscard]] std::uint64_t context() const override { return op_.context(); }
  [[nodiscard]] bool needs(int origin) const override { return op_.needs(origin); }
  [[nodiscard]] bool is_unwinding() const override { return true; }

  void check_hope() const override {
    if (op_.is_hopeless()) throw wait_given_up{};
  }

 private:
  const request_state& op_;
};

}  // namespace shmwin::detail
