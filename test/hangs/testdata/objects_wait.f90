program objects_wait
  implicit none
  include 'mpif.h'
  integer :: me, half, error, a(3), b(5), requests(3)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, error)
  call MPI_Comm_split(MPI_COMM_WORLD, mod(me, 2), -me, half, error)
  requests(1) = MPI_REQUEST_NULL
  call MPI_Irecv(a, 3, MPI_INTEGER, mod(me + 1, 4), 10 + me, MPI_COMM_WORLD, requests(2), error)
  call MPI_Irecv(b, 5, MPI_INTEGER, me / 2, 20 + me, half, requests(3), error)
  print '(a, i0)', 'waiting ', getpid()
  flush (6)
  call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE, error)
  call MPI_Finalize(error)
end program
