/* Decodes a watched system call's arguments into file accesses, or a network address. */
#include "sandbox/monitor/decode.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stddef.h>
#include <string.h>
#include <sys/un.h>

#include "lib/base/fd.h"
#include "sandbox/monitor/notify.h"
#include "sandbox/monitor/tracee.h"

struct decoder {
    struct decoded *out;
    const struct trapped_call *trapped;
    uint64_t resolve; /* of openat2(2) */
};

/* NAME is relative to the descriptor DIR, and is that file itself when empty. */
static void add_access(struct decoder *decoder, enum access_kind kind, int dir, const char *name,
                       bool keeps_link)
{
    struct decoded *out = decoder->out;
    char *path = out->paths[out->access_count];
    path[0] = '\0';
    /* With RESOLVE_BENEATH an absolute path fails by itself. With RESOLVE_IN_ROOT it starts at DIR. */
    if (name[0] == '/' && decoder->resolve & RESOLVE_BENEATH)
        return;
    if (decoder->resolve & RESOLVE_IN_ROOT)
        name += strspn(name, "/");
    errno = 0;
    if (name[0] != '/' && !tracee_fd_path(decoder->trapped->tid, dir, path)) {
        out->is_too_long |= errno == ENAMETOOLONG;
        return;
    }
    size_t used = strlen(path), length = strlen(name);
    if (used + length + 2 > PATH_MAX) {
        out->is_too_long = true;
        return;
    }
    if (used && length)
        path[used++] = '/';
    memcpy(path + used, name, length + 1);
    out->is_descriptor = !length;
    struct file_lookup *lookup = &out->lookups[out->access_count];
    lookup->is_valid = false;
    out->accesses[out->access_count++] =
        (struct access){.kind = kind,
                        .path = path,
                        .keeps_link = keeps_link,
                        .tid = decoder->trapped->tid,
                        .makes_directory = decoder->trapped->call->makes_directory,
                        .lookup = lookup};
}

static void add_path(struct decoder *decoder, enum access_kind kind, unsigned dir, unsigned path,
                     bool keeps_link)
{
    char name[PATH_MAX];
    uint64_t address = trapped_argument(decoder->trapped, path);
    name[0] = '\0';
    if (address && !tracee_read_path(decoder->trapped->tid, address, name))
        return;
    /* Only these two kinds take an empty or NULL path to mean the descriptor itself. */
    if (name[0] || (dir && (kind == ACCESS_METADATA || kind == ACCESS_EXEC)))
        add_access(decoder, kind, dir ? (int)trapped_argument(decoder->trapped, dir) : AT_FDCWD, name,
                   keeps_link);
}

static void add_open(struct decoder *decoder, uint64_t flags)
{
    const struct watched_call *call = decoder->trapped->call;
    enum access_kind kind = ACCESS_READ;
    decoder->out->open_flags = flags;
    if (flags & O_PATH) /* No more than a stat. */
        return;
    if ((flags & O_TMPFILE) == O_TMPFILE)
        kind = ACCESS_METADATA;
    else if (flags & O_CREAT)
        kind = !(flags & O_EXCL) && flags & (O_ACCMODE | O_TRUNC) ? ACCESS_OUTPUT : ACCESS_CREATE;
    else if (flags & syscalls_open_writes)
        kind = ACCESS_WRITE;
    add_path(decoder, kind, call->dir, call->path, flags & O_NOFOLLOW);
    if (kind == ACCESS_READ && decoder->out->access_count)
        decoder->out->accesses[0].lists = flags & O_DIRECTORY;
    /* As flock(1) does: it creates the file if need be, and otherwise only reads it. */
    if (kind == ACCESS_CREATE && !(flags & O_EXCL)) {
        decoder->out->accesses[0].may_exist = true;
        add_path(decoder, ACCESS_READ, call->dir, call->path, flags & O_NOFOLLOW);
    }
}

static void add_address(struct decoder *decoder, enum call_kind kind, uint64_t address, uint64_t length)
{
    /* The zeros after the copied bytes terminate a socket's path. */
    union {
        struct sockaddr_storage any;
        struct sockaddr_un local;
    } storage = {.any = {0}};
    length = (uint32_t)length < sizeof storage.local ? (uint32_t)length : sizeof storage.local;
    if (!address || !tracee_read(decoder->trapped->tid, address, &storage, length))
        return;
    const char *path = (const char *)&storage + offsetof(struct sockaddr_un, sun_path);
    if (storage.any.ss_family == AF_UNIX && path[0])
        add_access(decoder, kind == CALL_BIND ? ACCESS_CREATE : ACCESS_CONNECT, AT_FDCWD, path, false);
    if (kind == CALL_BIND || (storage.any.ss_family != AF_INET && storage.any.ss_family != AF_INET6))
        return;

    AUTO_FD int socket = tracee_fd(decoder->trapped->tid, (int)trapped_argument(decoder->trapped, 1));
    int type;
    if (getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) < 0)
        return;
    decoder->out->has_attempt = true;
    decoder->out->attempt = (struct connect_attempt){
        .address = storage.any, .stream = type == SOCK_STREAM, .sends = kind != CALL_CONNECT};
}

void decode_call(struct decoded *out, const struct trapped_call *trapped)
{
    static const enum access_kind simple[] = {
        [CALL_ENTER] = ACCESS_READ,     [CALL_STAT] = ACCESS_READ,         [CALL_EXEC] = ACCESS_EXEC,
        [CALL_TRUNCATE] = ACCESS_WRITE, [CALL_METADATA] = ACCESS_METADATA, [CALL_CREATE] = ACCESS_CREATE,
        [CALL_REMOVE] = ACCESS_REMOVE};
    const struct watched_call *call = trapped->call;
    struct decoder decoder = {.out = out, .trapped = trapped};
    uint64_t flags = trapped_argument(trapped, call->flags), pointer = trapped_argument(trapped, call->path);
    struct open_how how;
    struct msghdr message;
    out->access_count = out->open_flags = 0;
    out->has_attempt = out->is_descriptor = out->is_too_long = false;

    switch (call->kind) {
    case CALL_OPEN:
        add_open(&decoder, call->flags ? flags : O_WRONLY | O_CREAT | O_TRUNC);
        break;
    case CALL_OPEN_HOW:
        if (tracee_read(trapped->tid, flags, &how, offsetof(struct open_how, resolve) + sizeof how.resolve)) {
            decoder.resolve = how.resolve;
            add_open(&decoder, how.flags);
        }
        break;
    case CALL_LIST:
    case CALL_DEBUG:
    case CALL_WAIT:
    case CALL_SYSINFO:
    case CALL_FSTATFS:
    case CALL_ADD_WATCH:
        break;
    case CALL_RENAME:
        add_path(&decoder, ACCESS_MOVE_FROM, call->dir, call->path, true);
        add_path(&decoder, ACCESS_MOVE_TO, call->second_dir, call->second_path, true);
        break;
    case CALL_LINK: /* Across mounts it fails with EXDEV, and tools then copy. That is no refusal. */
        add_path(&decoder, ACCESS_READ, call->dir, call->path, true);
        add_path(&decoder, ACCESS_CREATE, call->second_dir, call->second_path, true);
        break;
    case CALL_BIND:
    case CALL_CONNECT:
    case CALL_SEND_TO:
        add_address(&decoder, call->kind, pointer, trapped_argument(trapped, call->path + 1U));
        break;
    case CALL_SEND_MESSAGE: /* Of several messages, the first. */
        if (tracee_read(trapped->tid, pointer, &message, sizeof message))
            add_address(&decoder, call->kind, (uintptr_t)message.msg_name, message.msg_namelen);
        break;
    default:
        add_path(&decoder, simple[call->kind], call->dir, call->path,
                 call->keeps_link || flags & AT_SYMLINK_NOFOLLOW);
    }
}

void decode_listing(struct decoded *out, const struct trapped_call *trapped)
{
    out->access_count = 0;
    add_access(&(struct decoder){.out = out, .trapped = trapped}, ACCESS_READ,
               (int)trapped_argument(trapped, trapped->call->dir), "", false);
    out->accesses[0].lists = true;
}
