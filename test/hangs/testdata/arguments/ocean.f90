! Each rank hangs in a call of its own. A comment before the call states its true arguments.
module domain
  implicit none
  integer :: rank, ranks, world, half, north, south, step, nx
  real(8), allocatable :: field(:, :), ghosts(:)
  type link
    integer :: peer, tag, length
  end type
  type(link), allocatable :: links(:)
end module

! 0: MPI_Recv receive peer=1 tag=17 count=40 type=MPI_DOUBLE_PRECISION comm=world
subroutine exchange()
  use domain
  implicit none
  include 'mpif.h'
  integer :: status(MPI_STATUS_SIZE), error
  call MPI_Recv(ghosts, nx, MPI_DOUBLE_PRECISION, north, 17, MPI_COMM_WORLD, status, error)
end subroutine

! 1: MPI_Ssend send peer=3 tag=302 count=20 type=MPI_REAL comm=world
subroutine scatter_links()
  use domain
  implicit none
  include 'mpif.h'
  integer :: i, error
  do i = 1, size(links)
    call MPI_Ssend(field, links(i)%length, MPI_REAL, links(i)%peer, links(i)%tag, world, error)
  end do
end subroutine

! 2: MPI_Sendrecv send peer=3 tag=9 count=40 type=MPI_DOUBLE_PRECISION comm=world receive peer=1 tag=10 count=40 type=MPI_DOUBLE_PRECISION comm=world
subroutine swap()
  use domain
  implicit none
  include 'mpif.h'
  integer :: error
  call MPI_Sendrecv(field(1, 2), nx, MPI_DOUBLE_PRECISION, north, step, ghosts, nx, MPI_DOUBLE_PRECISION, south, step + 1, &
                    world, MPI_STATUS_IGNORE, error)
end subroutine

! 3: MPI_Allreduce collective count=1 type=MPI_DOUBLE_PRECISION comm=world
subroutine converge()
  use domain
  implicit none
  include 'mpif.h'
  integer :: error
  real(8) :: residual
  call MPI_Allreduce(sum(field), residual, 1, MPI_DOUBLE_PRECISION, MPI_MAX, world, error)
  print *, residual
end subroutine

! 4: MPI_Recv receive peer=1 tag=18 count=10 type=MPI_INTEGER comm=half
subroutine couple(level)
  use domain
  implicit none
  include 'mpif.h'
  integer :: level, cells(10), error
  call MPI_Recv(cells, size(cells), MPI_INTEGER, rank / 2 - 1, level * step, half, MPI_STATUS_IGNORE, error)
  print *, cells
end subroutine

! 5: MPI_Waitall receive peer=7 tag=302 comm=world receive peer=0 tag=303 comm=world
subroutine overlap()
  use domain
  implicit none
  include 'mpif.h'
  integer :: i, requests(size(links)), error
  do i = 1, size(links)
    call MPI_Irecv(field(1, i), nx, MPI_DOUBLE_PRECISION, links(i)%peer, links(i)%tag, world, requests(i), error)
  end do
  call MPI_Waitall(size(links), requests, MPI_STATUSES_IGNORE, error)
end subroutine

! 6: MPI_Bcast collective root=0 count=40 type=MPI_DOUBLE_PRECISION comm=half
subroutine forcing()
  use domain
  implicit none
  include 'mpif.h'
  integer :: error
  call MPI_Bcast(ghosts, nx, MPI_DOUBLE_PRECISION, 0, half, error)
end subroutine

! 7: MPI_Recv receive peer=6 tag=9 count=40 type=MPI_DOUBLE_PRECISION comm=world
subroutine restart()
  use domain
  implicit none
  include 'mpif.h'
  integer :: error
  call MPI_Recv(field, nx, MPI_DOUBLE_PRECISION, south, step, world, MPI_STATUS_IGNORE, error)
end subroutine

program ocean
  use domain
  implicit none
  include 'mpif.h'
  integer :: i, error
  call MPI_Init(error)
  world = MPI_COMM_WORLD
  call MPI_Comm_rank(world, rank, error)
  call MPI_Comm_size(world, ranks, error)
  call MPI_Comm_split(world, mod(rank, 2), rank, half, error)
  north = mod(rank + 1, ranks)
  south = mod(rank + ranks - 1, ranks)
  step = ranks + 1
  nx = 5 * ranks
  allocate (field(nx, nx), ghosts(nx), source=0d0)
  links = [(link(mod(rank + i, ranks), 300 + i, 10 * i), i = 1, 3)]
  links(1)%peer = MPI_PROC_NULL
  print '(a, i0)', 'ready ', getpid()
  flush (6)
  select case (rank)
  case (0); call exchange()
  case (1); call scatter_links()
  case (2); call swap()
  case (3); call converge()
  case (4); call couple(rank / 2)
  case (5); call overlap()
  case (6); call forcing()
  case (7); call restart()
  end select
  print *, 'returned'
  call MPI_Finalize(error)
end program
