! Says why it stops on standard output, as many large codes do, after more system calls than the tracer listens to.
program stops
  integer :: i, parent
  print '(a)', 'reading the mesh'
  flush (6)
  do i = 1, 20000
    parent = getuid()
  end do
  print '(a,i0,a)', 'the mesh has ', 0, ' cells'
  flush (6)
  do i = 1, 20000
    parent = getuid()
  end do
  call exit(3)
end program
