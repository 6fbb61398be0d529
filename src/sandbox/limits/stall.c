/* Remembers that systemd did not answer, as the time of an empty file. */
#include "sandbox/limits/stall.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"

#define NAME "tooljail-systemd-stalled"

enum {
    REMEMBERED_SECONDS = 30
};

/* If this fails, the next call asks again. */
void stall_record(const char *runtime_dir)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_FD int file =
        open(path_join(&arena, runtime_dir, NAME), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file >= 0)
        futimens(file, NULL);
}

bool stall_is_recent(const char *runtime_dir)
{
    AUTO_ARENA struct arena arena = {0};
    struct stat status;
    if (lstat(path_join(&arena, runtime_dir, NAME), &status) < 0)
        return false;
    time_t age = time(NULL) - status.st_mtime;
    return age >= 0 && age < REMEMBERED_SECONDS;
}
