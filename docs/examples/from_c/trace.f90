! Each process adds its share of a table's diagonal, and shared.cpp adds the shares.
function trace_of(table, side, rank, ranks) bind(c) result(trace)
  use, intrinsic :: iso_c_binding
  implicit none
  type(c_ptr), value :: table
  integer(c_int), value :: side, rank, ranks
  real(c_double) :: trace

  interface
    function shared_sum(values, count) bind(c) result(status)
      import :: c_double, c_int, c_size_t
      real(c_double), intent(inout) :: values(*)
      integer(c_size_t), value :: count
      integer(c_int) :: status
    end function
  end interface

  real(c_double), pointer :: matrix(:, :)
  real(c_double) :: share(1)
  integer :: i

  call c_f_pointer(table, matrix, [side, side])  ! no copy
  share = sum([(matrix(i, i), i = rank + 1, side, ranks)])
  if (shared_sum(share, 1_c_size_t) /= 0) error stop
  trace = share(1)
end function
