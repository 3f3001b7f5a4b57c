! A fault in a module procedure, under an external and an internal one.
module halo
  implicit none
  integer, pointer, volatile :: nowhere => null()
  integer, volatile :: sink = 0
contains
  subroutine pack_edges(n)
    integer, intent(in) :: n
    nowhere = n
    sink = sink + 1
  end subroutine
end module

subroutine exchange(n)
  use halo
  integer, intent(in) :: n
  call pack_edges(n + 1)
  sink = sink + 1
end subroutine

program tidesim
  use halo
  call advance()
  sink = sink + 1
contains
  subroutine advance()
    call exchange(command_argument_count())
    sink = sink + 1
  end subroutine
end program
