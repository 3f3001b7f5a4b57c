program ratio
  implicit none
  real :: cells

  cells = command_argument_count()
  print *, 1.0 / cells
end program ratio
