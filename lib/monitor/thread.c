#include "monitor/thread.h"

DEFINE_LOCK(threads_lock, 2);
struct thread *threads;
int vfork_children;
