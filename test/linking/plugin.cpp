// A shared library with hidden symbols, and so with its own copy of shmwin's code and variables.
#include <optional>

#include <shmwin/backend/mpi.hpp>

namespace sw = shmwin;

namespace {

std::optional<sw::comm<sw::backend::mpi>> own;

}  // namespace

extern "C" [[gnu::visibility("default")]] int count_ranks() {
  if (!own) own.emplace(sw::backend::mpi{});
  return sw::allreduce(*own, 1, sw::op::sum);
}
