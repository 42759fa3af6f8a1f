#pragma once

#include <cstdint>
#include <string_view>

#include <shmwin/detail/comm/endpoint.hpp>

// For a call that waits for single ranks: whether one of them has left, and whom a deadlock would pass through.
namespace shmwin::detail {

/// Whether `rank` has left `scope`, as far as the caller has heard.
inline departure known_departure_of(const comm_state& comm, int rank,
                                    departure_scope scope = departure_scope::communicator) {
  const place p = comm.ranks[rank];
  if (comm.is_near(rank)) {
    if (comm.self().has_finished(p.local_rank)) return {departure::cause::destroyed, false, false};
    const departure how = comm.steps.departure_of(p.member);
    return scope == departure_scope::halos && how.keeps_halos ? departure{} : how;
  }
  const departure how = comm.owner.mail.gone.of(p.origin, departures::get_context(comm.owner.world.context, scope));
  return how ? how : comm.owner.mail.gone.of(p.origin, departures::whole_run);
}

/// As `known_departure_of`, and asks a `rank` of another node to tell. Not under the progress engine's lock.
inline departure departure_of(const comm_state& comm, int rank, departure_scope scope = departure_scope::communicator) {
  const auto ask = [&](departures& gone) {
    gone.watch(departures::get_context(comm.owner.world.context, scope), comm.ranks[rank]);
  };
  if (!comm.is_near(rank)) comm.owner.mail.with_departures(ask);
  return known_departure_of(comm, rank, scope);
}

/// Fails the ranks because the caller, as `wait` says, waits for one that has left.
[[gnu::cold]] inline void fail_without(const comm_state& comm, int rank, std::string_view wait, std::string_view words,
                                       departure_scope scope = departure_scope::communicator) {
  comm.self().fail_without(known_departure_of(comm, rank, scope).why,
                           comm.is_near(rank) ? comm.ranks[rank].local_rank : -1, wait, words);
}

/// `chain` names a transfer between nodes, if the wait is for one.
inline void add_awaited(wait_set& awaited, const comm_state& comm, int rank, std::uint64_t chain = 0) {
  const place p = comm.ranks[rank];
  comm.is_near(rank) ? awaited.add_one(comm.self(), p.local_rank) : awaited.add_remote(comm.self(), {p.origin, chain});
}

}  // namespace shmwin::detail
