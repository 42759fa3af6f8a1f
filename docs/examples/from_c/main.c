/* Rank 0 has a matrix. Every process reads it in place, in C and in Fortran, and Fortran adds up its diagonal. */
#include <stdio.h>
#include <stdlib.h>

#include "shared.h"

double trace_of(const double* matrix, int side, int rank, int ranks); /* in trace.f90 */

int main(void) {
  enum { side = 300, count = side * side };
  static double values[count];
  const double* matrix = NULL;
  int rank = 0;
  int ranks = 0;
  if (shared_start(&rank, &ranks) != 0) return EXIT_FAILURE;
  for (int i = 0; rank == 0 && i < count; ++i) values[i] = i;
  if (shared_table(values, rank == 0 ? count : 0, &matrix) != 0) return EXIT_FAILURE;

  const double trace = trace_of(matrix, side, rank, ranks);
  if (matrix[count - 1] != count - 1 || 2 * trace != (double)side * (count - 1)) return EXIT_FAILURE;
  if (rank == 0) printf("%d processes: the trace is %.0f\n", ranks, trace);
  return EXIT_SUCCESS;
}
