/* Stores the whole output of a call. */
#include "programs/service/kept_output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/rpc/codes.h"

enum {
    IN_MEMORY_MAX = 64 << 10,
    HOLE_STEP = 64 << 10,
    FREE_MIN = 1 << 30
};

static const char *path_of(char out[PATH_MAX], const char *state, const char *id, size_t stream)
{
    snprintf(out, PATH_MAX, "%s/output/%s.%s", state, id, output_names[stream]);
    return out;
}

static void close_stream(struct kept_stream *kept)
{
    buffer_free(&kept->start);
    if (kept->has_file)
        fd_close(&kept->file);
    kept->has_file = false;
}

static void drop(struct kept_output *output, size_t stream)
{
    struct kept_stream *kept = &output->streams[stream];
    char path[PATH_MAX];
    if (kept->has_file)
        unlink(path_of(path, output->state, output->id, stream));
    close_stream(kept);
    kept->is_lost = true;
}

static int move_to_file(struct kept_output *output, size_t stream)
{
    struct kept_stream *kept = &output->streams[stream];
    char path[PATH_MAX], parent[PATH_MAX];
    if (kept->has_file)
        return 0;
    path_of(path, output->state, output->id, stream);
    if (mkdir(path_parent(parent, path), 0700) < 0 && errno != EEXIST)
        return -1;
    kept->file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    kept->has_file = kept->file >= 0;
    if (!kept->has_file || fd_write_all(kept->file, kept->start.data, kept->start.length) < 0)
        return -1;
    buffer_free(&kept->start);
    return 0;
}

/* Leaves space free: the call store is on the same disk, and no call starts unless it can be recorded. */
static bool has_disk_space(int file, size_t length)
{
    struct statvfs disk;
    return fstatvfs(file, &disk) == 0 &&
           (!disk.f_blocks ||
            disk.f_bavail * disk.f_frsize >= length + MIN(disk.f_blocks * disk.f_frsize / 2, FREE_MIN));
}

/* Whole blocks only: the rest of one would read as zeros that the tool never printed. */
static int give_up_oldest(struct kept_stream *kept, uint64_t limit)
{
    struct stat status;
    if (kept->bytes - kept->first <= limit)
        return 0;
    if (fstat(kept->file, &status) < 0)
        return -1;
    uint64_t first = roundup(kept->bytes - limit, (uint64_t)MAX(status.st_blksize, HOLE_STEP));
    if (first >= kept->bytes || fallocate(kept->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                          (off_t)kept->first, (off_t)(first - kept->first)) < 0)
        return -1;
    kept->first = first;
    return 0;
}

void kept_output_add(struct kept_output *output, size_t stream, const char *bytes, size_t length)
{
    struct kept_stream *kept = &output->streams[stream];
    kept->bytes += length;
    if (kept->is_lost)
        return;
    if (kept->bytes <= MIN(output->limit, IN_MEMORY_MAX))
        buffer_add(&kept->start, bytes, length);
    else if ((kept->bytes > output->limit && !output->keeps_newest) || move_to_file(output, stream) < 0 ||
             !has_disk_space(kept->file, length) || fd_write_all(kept->file, bytes, length) < 0 ||
             give_up_oldest(kept, output->limit) < 0)
        drop(output, stream);
}

static int sync_file(struct kept_output *output, size_t stream)
{
    char path[PATH_MAX], parent[PATH_MAX];
    if (move_to_file(output, stream) < 0 || !has_disk_space(output->streams[stream].file, 0) ||
        fdatasync(output->streams[stream].file) < 0)
        return -1;
    path_parent(parent, path_of(path, output->state, output->id, stream));
    AUTO_FD int directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return -1;
    return fsync(directory);
}

uint64_t kept_output_save(struct kept_output *output, const json_t *result, bool expects_more)
{
    uint64_t size = 0;
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        const json_t *stream = json_object_get(result, output_names[i]);
        const struct kept_stream *kept = &output->streams[i];
        uint64_t in_result = member_count(stream, "bytes");
        bool has_late_output = json_object_get(result, "session") && kept->bytes > in_result;
        bool is_needed = has_late_output || (member_is_true(stream, "truncated") && kept->bytes == in_result);
        if (is_needed && !kept->is_lost && sync_file(output, i) == 0)
            size += kept->bytes - kept->first;
        else if (is_needed || !expects_more)
            drop(output, i);
    }
    return size;
}

void kept_output_close(struct kept_output *output)
{
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        close_stream(&output->streams[i]);
        output->streams[i] = (struct kept_stream){0};
    }
}

void kept_output_remove(const char *state, const char *id)
{
    char path[PATH_MAX];
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        unlink(path_of(path, state, id, i));
}

/* Sets the offsets between which the file has the stream. Returns -1 if there is none, or it has nothing. */
static int open_stored(uint64_t *first, uint64_t *end, const char *state, const char *id, size_t stream)
{
    char path[PATH_MAX];
    AUTO_FD int file = open(path_of(path, state, id, stream), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    off_t data = lseek(file, 0, SEEK_DATA), size = lseek(file, 0, SEEK_END);
    *first = *end = 0;
    if (data < 0 || size < 0)
        return -1;
    *first = (uint64_t)data;
    *end = (uint64_t)size;
    return fd_take(&file);
}

uint64_t kept_output_stored_size(const char *state, const char *id)
{
    uint64_t size = 0, first, end;
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        AUTO_FD int file = open_stored(&first, &end, state, id, i);
        size += file < 0 ? 0 : end - first;
    }
    return size;
}

/* It has no bytes, so that a reader that does not look for `skipped` joins no two pieces by mistake. */
static json_t *skip(uint64_t offset, uint64_t first, uint64_t total)
{
    json_t *piece = output_piece("", 0, first, total, false);
    json_object_set_new(piece, "skipped", json_integer((json_int_t)(first - offset)));
    return piece;
}

static json_t *refuse_as_not_kept(size_t stream, uint64_t offset, struct error *err)
{
    (void)rpc_error(err, RPC_NOT_FOUND,
                    "%s is not kept from byte %" PRIu64 " on: beyond limits.output, the service keeps only "
                    "a keyed call's streams, or those of one in a session or the background, of up to %d MiB "
                    "each, while --keep-output and its disk have room",
                    output_names[stream], offset, OUTPUT_KEPT_MAX >> 20);
    return NULL;
}

static json_t *read_file(int file, uint64_t offset, uint64_t total, bool done, struct error *err)
{
    size_t length = MIN(total - offset, OUTPUT_PIECE_MAX);
    AUTO_FREE char *bytes = memory_alloc(length);
    errno = ENODATA;
    if (pread(file, bytes, length, (off_t)offset) == (ssize_t)length)
        return output_piece(bytes, length, offset, total, done);
    error_format(err, errno, "read the call's output");
    (void)rpc_classify(err, RPC_STORAGE_FAILED);
    return NULL;
}

json_t *kept_output_read(const struct kept_output *output, size_t stream, uint64_t offset, struct error *err)
{
    const struct kept_stream *kept = &output->streams[stream];
    if (!output->limit || kept->is_lost)
        return refuse_as_not_kept(stream, offset, err);
    if (offset >= kept->bytes)
        return output_piece("", 0, offset, kept->bytes, false);
    if (offset < kept->first)
        return skip(offset, kept->first, kept->bytes);
    if (kept->has_file)
        return read_file(kept->file, offset, kept->bytes, false, err);
    return output_piece(kept->start.data + offset, kept->bytes - offset, offset, kept->bytes, false);
}

json_t *kept_output_read_ended(const char *state, const json_t *result, size_t stream, uint64_t offset,
                               uint64_t total, struct error *err)
{
    const json_t *in_result = json_object_get(result, output_names[stream]);
    uint64_t first, end;
    AUTO_FD int file = open_stored(&first, &end, state, member_text(result, "id"), stream);
    total = MAX(total, end); /* The record of an interrupted call does not say how much it printed. */
    if (offset >= first && offset < end)
        return read_file(file, offset, end, end == total, err);
    if (offset >= total)
        return output_piece("", 0, offset, total, true);
    json_t *piece =
        offset < member_count(in_result, "bytes") ? output_piece_of_result(in_result, offset) : NULL;
    if (!piece)
        return offset < first ? skip(offset, first, total) : refuse_as_not_kept(stream, offset, err);
    json_object_update_new(piece, json_pack("{sI sb}", "bytes", (json_int_t)total, "done",
                                            member_count(piece, "next_offset") >= total));
    return piece;
}
