/* Preloaded, it makes writes under $FULL_DISK_FOLDER fail with ENOSPC while $FULL_DISK_FLAG exists.
 * An empty flag refuses what would make a file longer. Any other refuses every write. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define HERE (-1) /* the file's own position */

static char folder[PATH_MAX], flag[PATH_MAX];

/* Copied, since PostgreSQL writes its process title over the environment. */
__attribute__((constructor)) static void read_environment(void) {
    snprintf(folder, sizeof folder, "%s/", getenv("FULL_DISK_FOLDER"));
    snprintf(flag, sizeof flag, "%s", getenv("FULL_DISK_FLAG"));
}

static int has_no_room(int fd, off64_t at, size_t size) {
    struct stat flagged, file;
    char link[32], path[PATH_MAX] = "";
    if (stat(flag, &flagged) || fstat(fd, &file) || !S_ISREG(file.st_mode)) return 0;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || strncmp(path, folder, strlen(folder))) return 0;
    if (at == HERE) at = fcntl(fd, F_GETFL) & O_APPEND ? file.st_size : lseek64(fd, 0, SEEK_CUR);
    return flagged.st_size > 0 || at + (off64_t)size > file.st_size;
}

static size_t total(const struct iovec *parts, int count) {
    return count > 0 ? parts->iov_len + total(parts + 1, count - 1) : 0;
}

#define WRAP(type, name, parameters, arguments, at, size, refusal) \
    type name parameters {                                         \
        static type(*real) parameters;                             \
        int before = errno;                                        \
        if (has_no_room(fd, at, size)) {                           \
            errno = ENOSPC;                                        \
            return refusal;                                        \
        }                                                          \
        if (!real) real = dlsym(RTLD_NEXT, #name);                 \
        errno = before;                                            \
        return real arguments;                                     \
    }

#define WRAP_POSITIONED(suffix, offset)                                                         \
    WRAP(ssize_t, pwrite##suffix, (int fd, const void *data, size_t size, offset at),           \
         (fd, data, size, at), at, size, -1)                                                    \
    WRAP(ssize_t, pwritev##suffix, (int fd, const struct iovec *parts, int count, offset at),   \
         (fd, parts, count, at), at, total(parts, count), -1)                                   \
    WRAP(int, posix_fallocate##suffix, (int fd, offset at, offset size), (fd, at, size), at,    \
         size, ENOSPC)

WRAP(ssize_t, write, (int fd, const void *data, size_t size), (fd, data, size), HERE, size, -1)
WRAP_POSITIONED(, off_t)
WRAP_POSITIONED(64, off64_t)
