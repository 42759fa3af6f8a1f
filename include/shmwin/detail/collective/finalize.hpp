#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <mutex>
#include <string>
#include <thread>

#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/collective/perform.hpp>
#include <shmwin/detail/p2p/mailbox.hpp>

namespace shmwin::detail {

/// Returns when all that this rank has sent to other nodes has reached its mailbox there.
[[gnu::cold]] inline void await_deliveries(const comm_state& comm, call_site site) {
  mailbox& mail = comm.owner.mail;
  const small_vector<bool> contacted = [&] {
    const std::scoped_lock guard{*comm.self().progress};
    return mail.out.contacted;
  }();
  for (int rank = 0; index(rank) < contacted.size(); ++rank) {
    if (!contacted[index(rank)]) continue;
    message_op ping;
    ping.kind = operation::leave;
    ping.key = {0, rank, any_tag};
    ping.site = site;
    ping.may_cross = true;
    mail.start_ping(ping, rank);
    await(comm.self(), ping, ping, [&] { return mail.poll(ping); });
  }
}

/// The end of a rank's body in `run`. Here a rank that ran ahead, or left early, learns of a mismatch, and requests and
/// messages that were forgotten are found.
[[gnu::cold]] inline void finalize_rank(const comm_state& comm, call_site site) try {
  comm.self().check();
  if (const std::string request = request_state::describe_any(comm.self()); !request.empty()) {
    raise<usage_error>({"rank ", comm.rank, " finished while its request from ", request, " was still pending"});
  }
  await_deliveries(comm, site);
  comm.self().own_control().finished.store(true, std::memory_order_release);
  comm.owner.mail.with_departures([](departures& gone) { gone.leave(departures::whole_run); });
  for (const bool all_have_sent : {false, true}) {
    const std::string message = all_have_sent ? comm.owner.mail.describe_unreceived() : std::string{};
    if (!message.empty()) raise<usage_error>({message});
    perform(comm, comm.call_of(operation::leave, site), [&] { comm.wait(barrier_once_entered(comm)); });
  }
} catch (const error&) {
  rethrow_from("run", site);
}

/// For a rank that leaves its body with an error. The node's other ranks hear of that in their next call and follow.
/// One that waits elsewhere, as in MPI or for a lock, never will, so after a while this ends the job.
[[gnu::cold]] inline void await_followers(rank_state& self) noexcept {
  const auto start = std::chrono::steady_clock::now();
  self.own_control().finished.store(true, std::memory_order_release);
  for (int local_rank = 0; local_rank < self.local_size(); ++local_rank) {
    while (!self.has_finished(local_rank) && !self.closed) {
      const auto waited = std::chrono::steady_clock::now() - start;
      if (std::chrono::duration_cast<std::chrono::milliseconds>(waited) > self.grace()) {
        std::array<char, 160> more{};
        std::snprintf(more.data(), more.size(),
                      "\nshmwin: ending the job, since rank %d has not left its body %ld s later",
                      self.rank_at(local_rank), static_cast<long>(self.grace().count() / 1000));
        self.abort_job(more.data());
      }
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 4, std::chrono::milliseconds{1}));
      try {
        self.home.poll();
      } catch (...) {  // NOLINT(bugprone-empty-catch): the first error is the one to report
      }
    }
  }
}

}  // namespace shmwin::detail
