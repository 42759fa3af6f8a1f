// Compiled twice into one program, once with AddressSanitizer.
#include <shmwin/shmwin.hpp>

namespace sw = shmwin;
using comm = sw::comm<sw::backend::thread>;

std::size_t bytes_of_new_window(comm& world);  // NOLINT(misc-use-internal-linkage): the other half defines it

#ifdef PLAIN_HALF
std::size_t bytes_of_new_window(comm& world) {
  const auto w = sw::make_window<int>(world, 100);
  return sw::allreduce(world, sw::node_memory(world).used, sw::op::min);
}
#else
int main() try {
  std::size_t bytes = 0;
  sw::run(sw::backend::thread{2}, [&](comm& world) {
    if (const std::size_t used = bytes_of_new_window(world); world.rank() == 0) bytes = used;
  });
  return bytes == 800 ? 0 : 1;
} catch (...) {
  return 2;
}
#endif
