/* Preloaded, it makes each fdatasync take 2 ms longer, as a network disk would. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <time.h>

int fdatasync(int fd) {
    static int (*real)(int);
    struct timespec left = {.tv_nsec = 2000000};
    if (!real) real = dlsym(RTLD_NEXT, "fdatasync");
    while (nanosleep(&left, &left) && errno == EINTR) continue;
    return real(fd);
}
