/* The sessions of one state directory: their records, their locks and their sockets. */
#include "sandbox/session/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "sandbox/plan/host.h"

#define RECORD_SUFFIX ".json"
#define SOCKET_SUFFIX ".sock"

int session_check_name(const char *name, struct error *err)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t length = strlen(name);
    if (length && length <= SESSION_NAME_MAX && strspn(name, allowed) == length && !strchr("._-", name[0]))
        return 0;
    return error_set(err, 0,
                     "'%.80s' cannot name a session; use up to %d letters, digits, '.', '_' and '-', and "
                     "start with a letter or a digit",
                     name, SESSION_NAME_MAX);
}

static int open_directory(const char *state)
{
    AUTO_ARENA struct arena arena = {0};
    return open(path_join(&arena, state, "sessions"), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static const char *file_name(char out[NAME_MAX], const char *name, const char *suffix)
{
    snprintf(out, NAME_MAX, "%s%s", name, suffix);
    return out;
}

/* By way of the directory's descriptor, since an address holds only 107 bytes. */
static struct sockaddr_un socket_address(int directory, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s" SOCKET_SUFFIX, directory, name);
    return address;
}

int session_list(struct string_list *out, struct arena *arena, const char *state, struct error *err)
{
    *out = (struct string_list){0};
    const char *path = path_join(arena, state, "sessions");
    AUTO_DIR DIR *listing = fd_open_directory(AT_FDCWD, path);
    if (!listing)
        return errno == ENOENT ? 0 : error_set(err, errno, "read %s", path);
    for (const struct dirent *entry; (entry = fd_next_entry(listing));) {
        const char *suffix = strrchr(entry->d_name, '.');
        if (suffix && strcmp(suffix, RECORD_SUFFIX) == 0)
            LIST_ADD(arena, out, arena_copy_n(arena, entry->d_name, (size_t)(suffix - entry->d_name)));
    }
    PATH_SORT(*out);
    return 0;
}

int session_connect(const char *state, const char *name, struct error *err)
{
    AUTO_FD int directory = open_directory(state);
    if (directory < 0)
        return error_set(err, errno == ENOTDIR ? ENOENT : errno, "open %s/sessions", state);
    struct sockaddr_un address = socket_address(directory, name);
    AUTO_FD int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0 || connect(connection, &address, sizeof address) < 0)
        return error_set(err, errno == ECONNREFUSED ? ENOENT : errno, "reach the session %s", name);
    struct ucred peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
        peer.uid != geteuid())
        return error_set(err, 0, "the session %s is another user's", name);
    return fd_take(&connection);
}

/* A supervisor that is killed writes no reason. An empty record is that of a session which never began. */
static json_t *read_record(int file, const char *name, bool is_live)
{
    struct stat status;
    if (!is_live && (fstat(file, &status) < 0 || status.st_size == 0))
        return NULL;
    json_t *record = text_read_json_file(file);
    if (!json_is_object(record)) {
        json_decref(record);
        record = json_pack("{ss sb}", "name", name, "has_options", true);
    }
    json_object_set_new(record, "is_live", json_boolean(is_live));
    if (!is_live && !member_string(record, "reason"))
        json_object_set_new(record, "reason",
                            json_string("when its supervisor was killed, or the machine went down"));
    return record;
}

json_t *session_read_record(const char *state, const char *name)
{
    char record[NAME_MAX];
    AUTO_FD int directory = open_directory(state);
    AUTO_FD int file =
        openat(directory, file_name(record, name, RECORD_SUFFIX), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK};
    if (file < 0 || fcntl(file, F_OFD_GETLK, &lock) < 0)
        return NULL;
    return read_record(file, name, lock.l_type != F_UNLCK);
}

/* The lock belongs to the open file, so a fork inherits it. Whoever had it may have removed the file. */
static int lock_record(int directory, const char *name, int flags)
{
    char record[NAME_MAX];
    struct stat status;
    AUTO_FD int file = openat(directory, file_name(record, name, RECORD_SUFFIX),
                              O_RDWR | O_NOFOLLOW | O_CLOEXEC | flags, 0600);
    if (file < 0)
        return -1;
    if (fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return error_errno(errno == EAGAIN ? EEXIST : errno);
    if (fstat(file, &status) < 0 || status.st_nlink == 0)
        return error_errno(EEXIST);
    return fd_take(&file);
}

void session_forget(const char *state, const char *name)
{
    struct session_claim claim = {.directory = open_directory(state), .listener = -1};
    claim.record = lock_record(claim.directory, name, 0);
    if (claim.record >= 0)
        session_claim_release(&claim, name, false);
    session_claim_close(&claim);
}

static int listen_at(int directory, const char *name)
{
    char file[NAME_MAX];
    struct sockaddr_un address = socket_address(directory, name);
    unlinkat(directory, file_name(file, name, SOCKET_SUFFIX), 0);
    AUTO_FD int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, &address, sizeof address) < 0 ||
        fchmodat(directory, file, 0600, 0) < 0 || listen(listener, SOMAXCONN) < 0)
        return -1;
    return fd_take(&listener);
}

int session_claim(struct session_claim *out, const char *state, const char *name, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    *out = (struct session_claim){.directory = -1, .record = -1, .listener = -1};
    if (host_make_directories(path_join(&arena, state, "sessions"), err) < 0)
        return -1;
    if ((out->directory = open_directory(state)) < 0 ||
        (out->record = lock_record(out->directory, name, O_CREAT)) < 0 ||
        (out->listener = listen_at(out->directory, name)) < 0) {
        error_format(err, errno, "register the session %s in %s/sessions", name, state);
        session_claim_close(out);
        return -1;
    }
    out->previous = read_record(out->record, name, false);
    return 0;
}

void session_claim_close(struct session_claim *claim)
{
    fd_close(&claim->listener);
    fd_close(&claim->record);
    fd_close(&claim->directory);
    json_decref(claim->previous);
    claim->previous = NULL;
}

int session_claim_write(const struct session_claim *claim, const json_t *record, struct error *err)
{
    AUTO_BUFFER struct buffer line = {0};
    text_add_json_line(&line, record);
    if (lseek(claim->record, 0, SEEK_SET) < 0 || fd_write_all(claim->record, line.data, line.length) < 0 ||
        ftruncate(claim->record, (off_t)line.length) < 0)
        return error_set(err, errno, "write the session's record");
    return 0;
}

void session_claim_withdraw(struct session_claim *claim, const char *name)
{
    char file[NAME_MAX];
    unlinkat(claim->directory, file_name(file, name, SOCKET_SUFFIX), 0);
    fd_close(&claim->listener);
}

void session_claim_release(struct session_claim *claim, const char *name, bool keeps_record)
{
    char file[NAME_MAX];
    session_claim_withdraw(claim, name);
    if (!keeps_record)
        unlinkat(claim->directory, file_name(file, name, RECORD_SUFFIX), 0);
    session_claim_close(claim);
}

void session_claim_give_back(struct session_claim *claim, const char *name)
{
    if (claim->previous)
        session_claim_write(claim, claim->previous, ERROR_IGNORED);
    session_claim_release(claim, name, claim->previous != NULL);
}
