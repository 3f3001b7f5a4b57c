! Rank 2 writes past the end of an array, while the others wait for it.
program bounds
  use mpi
  integer :: rank, error, cells(3)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  cells(merge(4, 1, rank == 2)) = rank
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program
