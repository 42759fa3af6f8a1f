#pragma once

/// Unrolls the next loop wholly, if it has at most 32 rounds. nvcc warns of this pragma.
#ifdef __CUDACC__
#define SHMWIN_UNROLL
#else
#define SHMWIN_UNROLL _Pragma("GCC unroll 32")
#endif
