#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include <shmwin/backend/mpi/calls.hpp>
#include <shmwin/detail/os/slab_mapping.hpp>
#include <shmwin/detail/os/system.hpp>

namespace shmwin::detail::mpi {

/// An object of POSIX shared memory, named after a random token. Its maker unlinks it on destruction.
/// It is opened by its path, since `shm_open` needs another library before glibc 2.34.
class shm_object {
 public:
  shm_object(std::uint64_t token, bool make)
      : name_(text({"/dev/shm/shmwin-", token})),
        file_(::open(name_.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC | (make ? O_CREAT | O_EXCL : 0), 0600)),
        made_(make && file_) {}
  shm_object(const shm_object&) = delete;
  shm_object& operator=(const shm_object&) = delete;
  ~shm_object() {
    if (made_) ::unlink(name_.c_str());
  }

  explicit operator bool() const { return static_cast<bool>(file_); }
  [[nodiscard]] open_file take_file() { return std::move(file_); }

 private:
  std::string name_;
  open_file file_;
  bool made_;
};

/// A file of that size that the processes of `node` have open, and that has no name. Collective; closed in all of them
/// if it fails in one.
inline open_file open_shared_file(MPI_Comm node, std::size_t bytes) {
  const bool makes = rank_in(node) == 0;
  std::uint64_t token = random_token();
  if (!makes) broadcast(node, token, 0);
  shm_object object{token, makes};
  if (makes) broadcast(node, token, 0);
  open_file file = object.take_file();
  return everywhere(node, file && (!makes || resize(file, bytes))) ? std::move(file) : open_file{};
}

/// A slab that the processes of `node` share without MPI's help. Collective; null in all of them if it fails in one.
inline mapping map_posix_slab(MPI_Comm node, std::size_t bytes) {
  mapping slab = map_file(open_shared_file(node, bytes), {0, bytes}, get_shm_huge_pages());
  return everywhere(node, slab != nullptr) ? std::move(slab) : mapping{};
}

}  // namespace shmwin::detail::mpi
