/* A run's directory, and its locks. */
#include "programs/flow/place.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/plan/host.h"

enum {
    SHORT_WAIT_MS = 1000
};

int place_enter(struct place *out, struct arena *arena, const char *ledger, const char *id, struct error *err)
{
    char real[PATH_MAX];
    if (!realpath(ledger, real))
        return error_set(err, errno, "find the ledger %s", ledger);
    out->ledger = arena_copy(arena, real);
    out->path = arena_printf(arena, "%s.runs/%s", real, id);
    if (host_make_directories(out->path, err) < 0)
        return -1;
    if (chdir(out->path) < 0 || (out->presence = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_set(err, errno, "enter %s", out->path);
    return 0;
}

int place_lock(struct place *place, const char *id, struct error *err)
{
    struct flock whole = {.l_type = F_WRLCK};
    place->owner_lock = open("owner", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (place->owner_lock >= 0 && fcntl(place->owner_lock, F_SETLK, &whole) == 0)
        return 0;
    if (place->owner_lock < 0 || errno != EAGAIN)
        return error_set(err, errno, "lock %s/owner", place->path);
    fcntl(place->owner_lock, F_GETLK, &whole);
    error_format(err, 0, "the run '%s' is running, in process %d; try again when it has stopped", id,
                 whole.l_pid);
    err->code = EBUSY;
    return -1;
}

int place_await_previous_owner(struct place *place, void (*print)(const char *format, ...), struct error *err)
{
    for (int waited_ms = 0; flock(place->presence, LOCK_EX | (waited_ms > SHORT_WAIT_MS ? 0 : LOCK_NB)) < 0;
         waited_ms++) {
        if (errno != EWOULDBLOCK)
            return error_set(err, errno, "lock %s", place->path);
        if (waited_ms == SHORT_WAIT_MS)
            print("waiting for the calls that were in flight when the run was killed");
        usleep(1000);
    }
    return 0;
}

const char *place_socket_path(struct place *place, struct arena *arena, const char *name, struct error *err)
{
    const char *path = path_join(arena, place->path, name);
    if (strlen(path) < sizeof((struct sockaddr_un){0}).sun_path)
        return path;
    if (!*place->short_link) {
        snprintf(place->short_link, sizeof place->short_link, "/tmp/tooljail-%08x%08x", arc4random(),
                 arc4random());
        if (symlink(place->path, place->short_link) < 0) {
            error_format(err, errno, "%s is too long for a socket, and a link to it failed", path);
            *place->short_link = '\0';
            return NULL;
        }
    }
    return path_join(arena, place->short_link, name);
}

void place_list_private(struct string_list *out, const struct place *place, struct arena *arena)
{
    static const char *const endings[] = {"", "-wal", "-shm", "-journal", ".runs", ".key"};
    for (size_t i = 0; i < COUNT(endings); i++)
        LIST_ADD(arena, out, arena_printf(arena, "%s%s", place->ledger, endings[i]));
}

void place_close(struct place *place)
{
    if (*place->short_link)
        unlink(place->short_link);
    fd_close(&place->presence);
    fd_close(&place->owner_lock);
}
