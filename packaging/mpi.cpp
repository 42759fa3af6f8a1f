// The MPI backends' part of the core, for a project that defines SHMWIN_SEPARATE_COMPILATION.
#include <shmwin/backend/mpi/implementation.hpp>
