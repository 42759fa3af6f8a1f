#pragma once

#include <cstddef>
#include <cstdint>

#include <shmwin/detail/comm/endpoint.hpp>
#include <shmwin/detail/copy/cross_memory.hpp>
#include <shmwin/detail/copy/output_writer.hpp>

// How the members of a node get at each other's buffers without staging them.
namespace shmwin::detail {

/// Up to this many bytes staging wins, since it needs one synchronisation where reading in place needs two.
inline constexpr std::size_t longest_staged = std::size_t{16} << 10U;

/// How much a call may move in one step. With a root, a longer one gains from having both sides work at once. Where
/// all exchange they do so anyway.
constexpr std::size_t longest_in_one_step(bool all_exchange) {
  return all_exchange ? channel::slot_size : longest_staged;
}

/// The address by which every member can use `bytes` as plain memory, or null.
inline address address_for_all(const comm_state& comm, byte_span bytes) {
  return comm.owner.shared->spans_processes() ? comm.owner.windows.locate(bytes)
                                              : reinterpret_cast<std::uintptr_t>(bytes.data());
}

inline std::byte* resolve(const comm_state& comm, int member, address at) {
  return comm.owner.windows.resolve(at,
                                    comm.ranks[comm.members[index(member)]].process == comm.ranks[comm.rank].process);
}

/// Copies between `here` and a member's memory, through the kernel if that is not mapped. False if the kernel refuses.
inline bool copy_with(const comm_state& comm, int member, cross_memory::direction way, byte_span here, address there,
                      const output_writer& write) {
  const process_key& key = comm.self().key_of(comm.ranks[comm.members[index(member)]].local_rank);
  return comm.owner.peer_memory.copy(way, member, key, here, resolve(comm, member, there), there, write);
}

}  // namespace shmwin::detail
