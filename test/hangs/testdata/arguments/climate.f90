! Each rank hangs in a call of its own. A comment before the call states its true arguments.
module older
  use mpi
  implicit none
  integer :: partner, offset
contains
  ! 0: MPI_Recv receive peer=2 tag=504 count=12 type=MPI_REAL comm=world
  subroutine receive_column(column, level)
    real :: column(:)
    integer :: level, error
    call MPI_Recv(column, size(column), MPI_REAL, partner, offset + level, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  end subroutine

  ! 1: MPI_Probe receive peer=3 tag=500 comm=world
  subroutine listen()
    integer :: status(MPI_STATUS_SIZE), error
    call MPI_Probe(partner, offset, MPI_COMM_WORLD, status, error)
  end subroutine
end module

program climate
  use mpi_f08
  use older, only: partner, offset, receive_column, listen
  implicit none
  type(MPI_Comm) :: half
  type(MPI_Request) :: requests(2)
  integer :: rank, ranks, which
  real, allocatable :: column(:), columns(:)
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call MPI_Comm_split(MPI_COMM_WORLD, mod(rank, 2), rank, half)
  partner = mod(rank + 2, ranks)
  offset = 494 + ranks
  allocate (column(2 * ranks), columns(2 * ranks * ranks), source=0.0)
  print '(a, i0)', 'ready ', getpid()
  flush (6)
  select case (rank)
  case (0)
    call receive_column(column, ranks - 2)
  case (1)
    call listen()
  case (2)
    ! 2: MPI_Recv receive peer=2 tag=500 count=12 type=MPI_REAL comm=half
    call MPI_Recv(column, size(column), MPI_REAL, partner / 2, offset, half, MPI_STATUS_IGNORE)
  case (3)
    ! 3: MPI_Ssend send peer=5 tag=11 count=6 type=MPI_REAL comm=world
    call MPI_Ssend(column, ranks, MPI_REAL, partner, 11, MPI_COMM_WORLD)
  case (4)
    ! 4: MPI_Gather collective root=4 count=12 type=MPI_REAL comm=world
    call MPI_Gather(column, size(column), MPI_REAL, columns, size(column), MPI_REAL, rank, MPI_COMM_WORLD)
  case (5)
    ! 5: MPI_Waitany receive peer=1 tag=21 comm=world receive peer=any tag=22 comm=world
    call MPI_Irecv(column, 1, MPI_REAL, partner, 21, MPI_COMM_WORLD, requests(1))
    call MPI_Irecv(columns, 1, MPI_REAL, MPI_ANY_SOURCE, 22, MPI_COMM_WORLD, requests(2))
    call MPI_Waitany(2, requests, which, MPI_STATUS_IGNORE)
  end select
  print *, 'returned'
  call MPI_Finalize()
end program
