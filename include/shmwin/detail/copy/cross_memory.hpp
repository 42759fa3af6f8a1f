#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>

#include <shmwin/detail/base/arithmetic.hpp>
#include <shmwin/detail/base/bytes.hpp>
#include <shmwin/detail/base/small_vector.hpp>
#include <shmwin/detail/copy/output_writer.hpp>
#include <shmwin/detail/copy/peer_writer.hpp>
#include <shmwin/detail/os/system.hpp>

namespace shmwin::detail {

/// Identifies a process. In another PID namespace the id may name a different process, so the token is checked first.
struct process_key {
  pid_t id;
  std::uint64_t token;
  std::uintptr_t token_address;

  static process_key mine() {
    static const std::uint64_t token = random_token();
    return {::getpid(), token, reinterpret_cast<std::uintptr_t>(&token)};
  }
};

/// Cross-memory attach: copies to and from the private memory of other processes. Yama or a container may deny that at
/// any time, so every caller can fall back on shared memory.
class cross_memory {
 public:
  enum class direction : std::uint8_t { read, write };

  explicit cross_memory(std::size_t peers) : verified_(peers, 0) {}

  /// Copies between `here` and a peer's memory: at `mapped` if that is not null, and otherwise through the kernel.
  [[nodiscard]] bool copy(direction way, int peer, const process_key& key, byte_span here, std::byte* mapped,
                          std::uintptr_t there, const output_writer& write) {
    if (mapped != nullptr || here.empty()) {
      if (way == direction::read) return write(here.data(), mapped, here.size()), true;
      write.streams() ? write(mapped, here.data(), here.size()) : push_(mapped, here.data(), here.size());
      return true;
    }
    return verify(peer, key) && move(way, key.id, here, there);
  }

  /// Whether the kernel has let this process read the process of `peer`, and that has the token of `key`.
  [[nodiscard]] bool verify(int peer, const process_key& key) {
    if (verified_[index(peer)] != 0) return true;
    std::uint64_t token = 0;
    if (!move(direction::read, key.id, bytes_of_one(token), key.token_address) || token != key.token) return false;
    verified_[index(peer)] = 1;
    return true;
  }

 private:
  static bool move(direction way, pid_t process, byte_span here, std::uintptr_t there) {
    while (!here.empty()) {  // one call moves at most 2 GiB
      const iovec local{here.data(), here.size()};
      const iovec remote{reinterpret_cast<void*>(there), here.size()};
      const ssize_t moved =
          (way == direction::read ? ::process_vm_readv : ::process_vm_writev)(process, &local, 1, &remote, 1, 0);
      if (moved <= 0) return false;
      here = here.subspan(static_cast<std::size_t>(moved));
      there += static_cast<std::size_t>(moved);
    }
    return true;
  }

  small_vector<int> verified_;
  peer_writer push_;
};

}  // namespace shmwin::detail
