#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <utility>
#include <vector>

#include <shmwin/detail/comm/observed.hpp>
#include <shmwin/detail/entry/requests.hpp>  // NOLINT(misc-header-include-cycle): header-only, it includes this
#include <shmwin/detail/message/request_handle.hpp>

namespace shmwin::detail {

inline bool is_done(const request_core& r) { return r.op == nullptr || r.op->done(); }

/// Runs `action` as one call, of which the observer of the first active request is told.
template <class Action>
auto observing(request_list requests, operation kind, call_site site, Action action) {
  for (const request_core* r : requests) {
    if (r->stage != request_core::state::active && requests.size() > 1) continue;
    if (r->op == nullptr || !r->op->end || r->op->end->watcher == nullptr) break;
    const std::shared_ptr<endpoint> kept = r->op->end;
    const observed scope{kept->world, kind, site};
    return action();
  }
  return action();
}

inline void await(request_core& r, const char* name, call_site site) {
  if (is_done(r)) return;
  rank_state& self = r.op->end->self();
  require_between_calls();
  self.require_open();
  request_core* const only = &r;
  await(self, *r.op, request_wait{self, {&only, 1}, name, site}, [&] { return r.op->poll(self); });
}

/// For a request that is done. Throws its error.
inline void report(request_core& r) {
  r.stage = request_core::state::reported;
  if (r.op == nullptr) return;
  r.outcome = r.op->outcome;
  r.op->release_retained();
  r.op->rethrow_error();
}

/// Advances the requests, and reports at most `most` of those that are done. Sets `blocked` to the rank of one that is
/// not.
inline std::vector<std::size_t> report_done(request_list requests, std::size_t most, rank_state*& blocked) {
  std::vector<std::size_t> done;
  const progress_engine* advanced = nullptr;
  blocked = nullptr;
  for (std::size_t i = 0; i < requests.size() && done.size() < most; ++i) {
    request_core& r = *requests[i];
    if (r.stage != request_core::state::active) continue;
    if (progress_engine* work = is_done(r) ? nullptr : r.op->end->self().progress;
        work != nullptr && std::exchange(advanced, work) != work)
      work->advance();
    if (!is_done(r)) {
      blocked = &r.op->end->self();
    } else if (r.op != nullptr && r.op->has_error() && !done.empty()) {
      break;  // the next call throws it, so that these indices are not lost
    } else {
      report(r);
      done.push_back(i);
    }
  }
  return done;
}

SHMWIN_DECL void wait(request_core& request, call_site site) try {
  request_core* const only = &request;
  observing({&only, 1}, operation::wait, site, [&] { await(request, "wait", site); });
  const std::unique_ptr<request_state> op{std::exchange(request.op, nullptr)};
  request.outcome = op->outcome;
  if (op->has_error()) request.stage = request_core::state::empty;
  op->rethrow_error();
} catch (const error&) {
  rethrow_from(operation::wait, site);
}

SHMWIN_DECL bool test(request_core& request, call_site site) try {
  require_between_calls();
  request_core* const only = &request;
  return observing({&only, 1}, operation::test, site, [&] {
    if (!is_done(request)) request.op->end->self().progress->advance();
    if (!is_done(request)) request.op->end->self().pass_time();
    return is_done(request);
  });
} catch (const error&) {
  rethrow_from(operation::test, site);
}

SHMWIN_DECL bool cancel(request_core& request, call_site site) try {
  require_between_calls();
  request_core* const only = &request;
  return observing({&only, 1}, operation::cancel, site, [&] { return !is_done(request) && request.op->cancel(); });
} catch (const error&) {
  rethrow_from(operation::cancel, site);
}

SHMWIN_DECL void wait_all(request_list requests, call_site site) try {
  require_between_calls();
  observing(requests, operation::wait, site, [&] {
    for (request_core* r : requests) await(*r, "wait_all", site);
  });
  std::exception_ptr first;
  for (request_core* r : requests) {
    try {
      if (r->stage == request_core::state::active) report(*r);
    } catch (...) {
      if (!first) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
} catch (const error&) {
  rethrow_from("wait_all", site);
}

SHMWIN_DECL std::vector<std::size_t> wait_some(request_list requests, std::size_t most, const char* name,
                                               call_site site) try {
  require_between_calls();
  return observing(requests, operation::wait, site, [&] {
    rank_state* blocked = nullptr;
    std::vector<std::size_t> done = report_done(requests, most, blocked);
    if (!done.empty() || blocked == nullptr) return done;
    rank_state& self = *blocked;
    self.require_open();
    wait(self, request_wait{self, requests, name, site},
         [&] { return !(done = report_done(requests, most, blocked)).empty(); });
    return done;
  });
} catch (const error&) {
  rethrow_from(name, site);
}

SHMWIN_DECL std::vector<std::size_t> test_some(request_list requests, call_site site) try {
  require_between_calls();
  return observing(requests, operation::test, site, [&] {
    rank_state* blocked = nullptr;
    std::vector<std::size_t> done = report_done(requests, SIZE_MAX, blocked);
    if (done.empty() && blocked != nullptr) blocked->pass_time();
    return done;
  });
} catch (const error&) {
  rethrow_from("test_some", site);
}

}  // namespace shmwin::detail
