#pragma once

#include <array>
#include <chrono>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include <shmwin/backend/mpi/calls.hpp>
#include <shmwin/backend/mpi/tags.hpp>
#include <shmwin/detail/host/network.hpp>

namespace shmwin::detail::mpi {

/// Tells a waiting rank that another has left, although that one only ever calls MPI again, and not shmwin. Telling all
/// ranks unasked would take p x p messages.
///
/// A query is two empty synchronous sends, each of which completes when a receive matches it. A rank that is present
/// receives both, in order. One that leaves posts receives for the second alone, which MPI matches inside any of its
/// calls. Any thread may use this.
class departure_signal {
 public:
  using query_state = network::query_state;

  departure_signal(MPI_Comm comm, const tag_plan& tags) : comm_(comm), tags_(tags) {}

  network::ticket start_query(const place& to, departure_scope scope) {
    const std::scoped_lock guard{mutex_};
    query& started = queries_[++query_count_];
    for (int tag = tags_.get_query_tag(to.thread, scope); MPI_Request& request : started.requests)
      SHMWIN_MPI(MPI_Issend, nullptr, 0, MPI_BYTE, to.process, tag++, comm_, &request);
    return query_count_;
  }

  query_state poll_query(network::ticket number) {
    constexpr std::chrono::milliseconds max_reordering{100};  // of the two completions
    const std::scoped_lock guard{mutex_};
    query& polled = queries_.at(number);
    if (!test(polled.requests[1])) return query_state::pending;
    if (test(polled.requests[0])) {
      queries_.erase(number);
      return query_state::acknowledged;
    }
    const auto now = std::chrono::steady_clock::now();
    if (!polled.suspected_since) polled.suspected_since = now;
    return now - *polled.suspected_since > max_reordering ? query_state::departed : query_state::pending;
  }

  void acknowledge(const place& self, int process, departure_scope scope) {
    const std::scoped_lock guard{mutex_};
    std::erase_if(receives_, test);
    for (const int offset : {0, 1}) post_receive(process, tags_.get_query_tag(self.thread, scope) + offset);
  }

  /// A rank that waits for any source may use up a receive and go on, so there is a second.
  void signal(const place& self, departure_scope scope) {
    const std::scoped_lock guard{mutex_};
    const int tag = tags_.get_query_tag(self.thread, scope) + 1;
    for (int unmatched_count = 0; unmatched_count < 2;)
      unmatched_count += test(post_receive(MPI_ANY_SOURCE, tag)) ? 0 : 1;
  }

  /// For the end of the communicator.
  void cancel_receives() {
    for (MPI_Request& request : std::exchange(receives_, {})) {
      if (request != MPI_REQUEST_NULL) SHMWIN_MPI(MPI_Cancel, &request);
      complete(request);
    }
  }

  /// Whether all of this process's queries have been received.
  [[nodiscard]] bool is_idle() {
    std::erase_if(queries_,
                  [](auto& entry) { return test(entry.second.requests[0]) && test(entry.second.requests[1]); });
    return queries_.empty();
  }

 private:
  struct query {
    std::array<MPI_Request, 2> requests{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    std::optional<std::chrono::steady_clock::time_point> suspected_since;
  };

  MPI_Request& post_receive(int process, int tag) {
    MPI_Request& request = receives_.emplace_back(MPI_REQUEST_NULL);
    SHMWIN_MPI(MPI_Irecv, nullptr, 0, MPI_BYTE, process, tag, comm_, &request);
    return request;
  }

  MPI_Comm comm_;
  const tag_plan tags_;
  std::mutex mutex_;
  std::map<network::ticket, query> queries_;
  network::ticket query_count_ = 0;
  std::list<MPI_Request> receives_;
};

}  // namespace shmwin::detail::mpi
