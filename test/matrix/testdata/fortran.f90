! Usage: fortran FAULT RANK. That rank fails while the others wait in MPI, as in
! ranks.h. It includes mpif.h because a module file suits one compiler only.
program fortran
  implicit none
  include 'mpif.h'
  character(32) :: fault, text
  integer :: rank, ranks, origin, from, i, ierr, status(MPI_STATUS_SIZE)

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
  write (text, '(a,i0)') 'pid.', rank
  open (10, file=text)
  write (10, '(i0)') getpid()
  close (10)

  call get_command_argument(1, fault)
  call get_command_argument(2, text)
  read (text, *) origin
  if (rank /= origin) call wait_in_mpi(origin)
  do i = 0, ranks - 1
    if (i /= rank) call MPI_Recv(from, 1, MPI_INTEGER, i, 1, MPI_COMM_WORLD, status, ierr)
  end do

  select case (fault)
  case ('array')
    call fill_automatic_array(8*1024*1024)
  case ('bounds')
    call index_out_of_bounds(11)
  case ('stop')
    call stop_alone()
  end select
  error stop 99
end program

subroutine wait_in_mpi(origin)
  implicit none
  include 'mpif.h'
  integer :: origin, reply, ierr, status(MPI_STATUS_SIZE)
  call MPI_Sendrecv(origin, 1, MPI_INTEGER, origin, 1, reply, 1, MPI_INTEGER, origin, 2, MPI_COMM_WORLD, status, ierr)
end subroutine

! 64 MiB is beyond the stack's limit, yet short of the mappings below it.
subroutine fill_automatic_array(n)
  implicit none
  integer :: n
  double precision :: work(n)
  work = 1 ! FAULT fill_automatic_array
  print *, sum(work)
end subroutine

subroutine index_out_of_bounds(i)
  implicit none
  integer :: i, cells(10)
  cells(i) = 1 ! FAULT index_out_of_bounds
end subroutine

subroutine stop_alone()
  stop 'no convergence' ! FAULT stop_alone
end subroutine
