/* Each rank adds its share of (c - z)^2 + c, and names its node. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  double c = atof(argv[1]), z = atof(argv[2]), share = ((c - z) * (c - z) + c) / size, sum;
  MPI_Reduce(&share, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  printf("rank %d of %d on %s\n", rank, size, getenv("SLURMD_NODENAME"));
  if (rank == 0) printf("y = %.17g\n", sum);
  return MPI_Finalize();
}
