/* A driver with one device for the whole process. Once a second client has opened it, it serves neither. */
#include <stdatomic.h>
#include <stddef.h>

static _Atomic(const char*) owner;
static atomic_bool is_suspended;

void rival_driver_open(const char* client) {
  const char* first = NULL;
  if (!atomic_compare_exchange_strong(&owner, &first, client) && first != client) is_suspended = 1;
}

int rival_driver_works(void) { return !is_suspended; }
