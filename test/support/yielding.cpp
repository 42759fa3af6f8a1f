// MPICH's blocking calls spin in UCX. With more processes than processors, each start of the ranks would then take
// half a second. This makes that loop yield, and changes nothing that shmwin does.
#include <dlfcn.h>
#include <sched.h>

extern "C" unsigned ucp_worker_progress(void* worker) {
  static const auto original = reinterpret_cast<unsigned (*)(void*)>(dlsym(RTLD_NEXT, "ucp_worker_progress"));
  static thread_local unsigned idle = 0;
  const unsigned events = original(worker);
  if (events == 0 && ++idle % 64 == 0) sched_yield();
  return events;
}
