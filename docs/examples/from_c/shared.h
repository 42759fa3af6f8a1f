/* What a program in C or Fortran sees of shmwin. A function that returns an int gives 0, or has printed an error. */
#ifndef SHARED_H
#define SHARED_H

#include <stddef.h> /* NOLINT(modernize-deprecated-headers): C includes this too */

#ifdef __cplusplus
extern "C" {
#endif

/* Collective over all processes, once. */
int shared_start(int* rank, int* ranks);

/* Collective. Makes a table of rank 0's values, which each node holds once until the program ends. */
int shared_table(const double* values, size_t count, const double** table);

/* Collective. Adds over the processes, in place. */
int shared_sum(double* values, size_t count);

#ifdef __cplusplus
}
#endif

#endif
