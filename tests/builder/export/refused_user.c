/* Knows nothing of CUDA. It prints each kernel's verdict, and expects a refusal from all its functions alike.
 */
#include "user.h"

int main(void) {
  void* unread = (void*)4096;
  for (size_t i = 0; i < net_kernel_count(); ++i) {
    const net_kernel* kernel = net_kernel_at(i);
    const int code = kernel->check();
    printf("%d %s; ", code, code == 0 ? "runs" : net_error());
    printf("%zu bytes\n", kernel->packed_bytes());
    if (code == 0) continue;
    EXPECT(kernel->pack(unread, unread, NULL) == code && net_error() != NULL);
    EXPECT(kernel->call(unread, unread, unread, unread, unread, unread, NULL) == code && net_error() != NULL);
  }
  return 0;
}
