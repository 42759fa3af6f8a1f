// The core of shmwin, for a project that defines SHMWIN_SEPARATE_COMPILATION.
#include <shmwin/implementation.hpp>
