/* The part of fuse(4)'s wire format that the tripwire needs. */
#include "sandbox/monitor/fuse.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MINOR_VERSION = 31,
    BLOCK_SIZE = 4096,
    FOR_EVER_S = INT_MAX
};

static bool is_plain_name(const char *name, size_t size)
{
    return size > 1 && strnlen(name, size) == size - 1 && !strchr(name, '/') && strcmp(name, ".") != 0 &&
           strcmp(name, "..") != 0;
}

bool fuse_parse(struct fuse_request *out, const char *bytes, size_t length)
{
    if (length < sizeof out->header)
        return false;
    memcpy(&out->header, bytes, sizeof out->header);
    const char *name = bytes + sizeof out->header;
    bool has_name = out->header.opcode == FUSE_LOOKUP && is_plain_name(name, length - sizeof out->header);
    out->name = has_name ? name : NULL;
    return out->header.len == length;
}

static struct fuse_reply reply_of_size(const struct fuse_request *request, size_t size)
{
    struct fuse_reply reply;
    memset(&reply, 0, sizeof reply);
    reply.header.len = (uint32_t)(sizeof reply.header + size);
    reply.header.unique = request->header.unique;
    return reply;
}

struct fuse_reply fuse_reply_code(const struct fuse_request *request, int code)
{
    struct fuse_reply reply = reply_of_size(request, 0);
    reply.header.error = -code;
    return reply;
}

/* Only the jail's one user can reach the file system, so whoever asks is the owner. */
struct fuse_reply fuse_reply_file(const struct fuse_request *request, struct fuse_file file)
{
    uint64_t valid = file.is_asked_each_time ? 0 : FOR_EVER_S;
    struct fuse_attr attributes = {.ino = file.node,
                                   .mode = file.mode,
                                   .nlink = S_ISDIR(file.mode) ? 2 : 1,
                                   .uid = request->header.uid,
                                   .gid = request->header.gid};
    bool is_lookup = request->header.opcode == FUSE_LOOKUP;
    struct fuse_reply reply =
        reply_of_size(request, is_lookup ? sizeof reply.entry : sizeof reply.attributes);
    if (is_lookup)
        reply.entry = (struct fuse_entry_out){
            .nodeid = file.node, .entry_valid = FOR_EVER_S, .attr_valid = valid, .attr = attributes};
    else
        reply.attributes = (struct fuse_attr_out){.attr_valid = valid, .attr = attributes};
    return reply;
}

struct fuse_reply fuse_reply_other(const struct fuse_request *request)
{
    struct fuse_reply reply;
    switch (request->header.opcode) {
    case FUSE_INIT:
        reply = reply_of_size(request, sizeof reply.init);
        reply.init = (struct fuse_init_out){.major = FUSE_KERNEL_VERSION,
                                            .minor = MINOR_VERSION,
                                            .flags = FUSE_PARALLEL_DIROPS,
                                            .max_write = BLOCK_SIZE};
        return reply;
    case FUSE_STATFS:
        reply = reply_of_size(request, sizeof reply.statfs);
        reply.statfs.st =
            (struct fuse_kstatfs){.bsize = BLOCK_SIZE, .frsize = BLOCK_SIZE, .namelen = NAME_MAX};
        return reply;
    case FUSE_OPEN:
    case FUSE_OPENDIR:
        return reply_of_size(request, sizeof reply.open);
    case FUSE_READ:
    case FUSE_READDIR:
    case FUSE_RELEASE:
    case FUSE_RELEASEDIR:
        return fuse_reply_code(request, 0);
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
    case FUSE_INTERRUPT: /* Every request is answered at once anyway. */
        return (struct fuse_reply){0};
    default:
        return fuse_reply_code(request, ENOSYS);
    }
}
