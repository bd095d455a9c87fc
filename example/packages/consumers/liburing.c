#include <errno.h>
#include <liburing.h>
#include <stdio.h>

int main(void) {
  struct io_uring ring;
  struct io_uring_cqe *done;
  int error = -io_uring_queue_init(1, &ring, 0);
  if (error == ENOSYS || error == EPERM) {
    puts("The library made its system call, but this machine forbids io_uring.");
    return 0;
  }
  if (error) return 1;
  io_uring_prep_nop(io_uring_get_sqe(&ring));
  return io_uring_submit(&ring) != 1 || io_uring_wait_cqe(&ring, &done) || done->res;
}
