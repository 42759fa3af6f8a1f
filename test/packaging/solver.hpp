#pragma once

// A consumer of five files. Several include the library, so a definition that is not inline fails to link.
#include <shmwin/fwd.hpp>

#ifdef WITH_ALL_PARTS
using backend = shmwin::backend::mpi;
#else
using backend = shmwin::backend::thread;
#endif

int count_ranks(shmwin::comm<backend>& world);
int count_segments(shmwin::comm<backend>& world);
int run_kernel();
void report(shmwin::comm<backend>& world, bool prints);
