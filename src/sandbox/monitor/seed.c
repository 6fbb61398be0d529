/* `seed`: answers getrandom(2), and opens of /dev/random and /dev/urandom, with repeatable bytes. */
#include "sandbox/monitor/seed.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sha2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/resolve.h"
#include "lib/base/thread.h"
#include "sandbox/jail/services.h"
#include "sandbox/monitor/tracee.h"

enum {
    THREAD_LIMIT = 4 << 20, /* the kernel's PID_MAX_LIMIT */
    DRAW_LIMIT = 32 << 20,  /* as getrandom(2) documents */
    DEVICE_LIMIT = 256,
    PIECE_SIZE = 16 << 10
};

/* Block N of a stream is the SHA-256 of these, each as eight bytes with the lowest first. */
struct seed_stream {
    uint64_t seed, thread, draw, offset;
};

/* An open device is a socket, which the feeding thread keeps full. */
struct seed_device {
    int fd; /* -1: free */
    struct seed_stream stream;
};

struct seeder {
    uint32_t seed;
    int pairs;
    uint32_t *draws; /* by thread. Only the pages that are used take memory */
    struct thread feeder;
    int wake;
    pthread_mutex_t lock; /* for `stopping` and each `fd`. A device that is taken is the feeder's alone */
    bool stopping;
    struct seed_device devices[DEVICE_LIMIT];
};

/* The LENGTH bytes from the stream's offset on. */
static void generate(uint8_t *out, size_t length, struct seed_stream stream)
{
    for (size_t done = 0, size; done < length; done += size) {
        uint64_t at = stream.offset + done, skipped = at % SHA256_DIGEST_LENGTH;
        uint64_t words[] = {htole64(stream.seed), htole64(stream.thread), htole64(stream.draw),
                            htole64(at / SHA256_DIGEST_LENGTH)};
        uint8_t block[SHA256_DIGEST_LENGTH];
        SHA2_CTX context;
        SHA256Init(&context);
        SHA256Update(&context, (const uint8_t *)words, sizeof words);
        SHA256Final(block, &context);
        size = MIN(sizeof block - skipped, length - done);
        memcpy(out + done, block + skipped, size);
    }
}

static struct seed_stream next_stream(struct seeder *seeder, pid_t tid)
{
    size_t thread = (size_t)tracee_jail_tid(tid) % THREAD_LIMIT;
    return (struct seed_stream){.seed = seeder->seed, .thread = thread, .draw = seeder->draws[thread]++};
}

static struct notify_reply answer_getrandom(struct seeder *seeder, const struct trapped_call *trapped)
{
    uint64_t address = trapped_argument(trapped, 1), length = MIN(trapped_argument(trapped, 2), DRAW_LIMIT);
    if (!length ||
        (uint32_t)trapped_argument(trapped, 3) & ~(uint32_t)(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE))
        return notify_continue;
    AUTO_FD int memory = trapped_open_memory(trapped);
    if (memory < 0)
        return notify_continue;
    struct seed_stream stream = next_stream(seeder, trapped->tid);
    for (uint8_t piece[PIECE_SIZE]; stream.offset < length;) {
        size_t size = MIN(sizeof piece, length - stream.offset);
        generate(piece, size, stream);
        ssize_t written = pwrite(memory, piece, size, (off_t)(address + stream.offset));
        if (written <= 0)
            break;
        stream.offset += (uint64_t)written;
    }
    return notify_return(stream.offset ? (long)stream.offset : -EFAULT);
}

/* False once the tool has closed it. */
static bool feed(struct seed_device *device, short events)
{
    uint8_t piece[PIECE_SIZE];
    /* What is written to a random device is of no interest. */
    if (events & (POLLHUP | POLLERR) ||
        (events & POLLIN && recv(device->fd, piece, sizeof piece, MSG_DONTWAIT) == 0))
        return false;
    if (!(events & POLLOUT))
        return true;
    generate(piece, sizeof piece, device->stream);
    ssize_t sent = send(device->fd, piece, sizeof piece, MSG_DONTWAIT | MSG_NOSIGNAL);
    device->stream.offset += (uint64_t)MAX(sent, 0);
    return sent >= 0 || errno == EAGAIN;
}

static void *keep_feeding(void *argument)
{
    struct seeder *seeder = argument;
    struct pollfd fds[DEVICE_LIMIT + 1] = {[DEVICE_LIMIT] = {.fd = seeder->wake, .events = POLLIN}};
    bool closed[DEVICE_LIMIT] = {0};
    for (;;) {
        pthread_mutex_lock(&seeder->lock);
        bool stopping = seeder->stopping;
        for (size_t i = 0; i < DEVICE_LIMIT; i++) {
            if (closed[i])
                fd_close(&seeder->devices[i].fd);
            fds[i] = (struct pollfd){.fd = seeder->devices[i].fd, .events = POLLIN | POLLOUT};
        }
        pthread_mutex_unlock(&seeder->lock);
        if (stopping)
            return NULL;
        poll(fds, COUNT(fds), -1);
        eventfd_read(seeder->wake, &(eventfd_t){0});
        for (size_t i = 0; i < DEVICE_LIMIT; i++)
            closed[i] = fds[i].revents && !feed(&seeder->devices[i], fds[i].revents);
    }
}

/* Returns the tool's end of a new device, or -1. */
static int add_device(struct seeder *seeder, struct seed_stream stream)
{
    int ends[2];
    int status = services_socket_pair(seeder->pairs, ends);
    AUTO_FD int ours = ends[0], theirs = ends[1];
    /* Unlike a pipe, a socket with SO_RCVLOWAT fills every read, as the real device does. */
    if (status < 0 || setsockopt(theirs, SOL_SOCKET, SO_RCVLOWAT, &(int){INT_MAX}, sizeof(int)) < 0 ||
        setsockopt(ours, SOL_SOCKET, SO_SNDBUF, &(int){2 * PIECE_SIZE}, sizeof(int)) < 0)
        return -1;
    pthread_mutex_lock(&seeder->lock);
    for (size_t i = 0; i < DEVICE_LIMIT && ours >= 0; i++)
        if (seeder->devices[i].fd < 0)
            seeder->devices[i] = (struct seed_device){fd_take(&ours), stream};
    pthread_mutex_unlock(&seeder->lock);
    eventfd_write(seeder->wake, 1);
    if (ours >= 0)
        return -1;
    return fd_take(&theirs);
}

static bool opens_random_device(const struct trapped_call *trapped)
{
    const struct decoded *decoded = trapped->decoded;
    if (!call_opens(trapped->call->kind) || !decoded->access_count ||
        (decoded->open_flags & O_ACCMODE) == O_WRONLY || decoded->open_flags & (O_EXCL | O_DIRECTORY))
        return false;
    const struct access *access = &decoded->accesses[0];
    struct resolved found;
    resolve_path(&found,
                 &(struct resolver){.root = trapped->files->jail_root, .keep_last = access->keeps_link},
                 access->path);
    return !found.error && S_ISCHR(found.status.st_mode) &&
           (found.status.st_rdev == makedev(1, 8) || found.status.st_rdev == makedev(1, 9));
}

struct notify_reply seeder_handle(void *owner, const struct trapped_call *trapped)
{
    struct seeder *seeder = owner;
    if (seeder && trapped->request->data.nr == SYS_getrandom)
        return answer_getrandom(seeder, trapped);
    if (!seeder || !opens_random_device(trapped))
        return notify_not_mine;
    int device = add_device(seeder, next_stream(seeder, trapped->tid));
    return device < 0 ? notify_return(-ENFILE) : notify_return_fd(trapped, device);
}

int seeder_start(struct seeder **out, uint32_t seed, int pairs, struct error *err)
{
    struct seeder *seeder = *out = memory_alloc(sizeof *seeder);
    *seeder = (struct seeder){.seed = seed,
                              .pairs = pairs,
                              .draws = memory_alloc(THREAD_LIMIT * sizeof *seeder->draws),
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < DEVICE_LIMIT; i++)
        seeder->devices[i].fd = -1;
    seeder->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (seeder->wake < 0)
        return error_set(err, errno, "eventfd");
    return thread_start(&seeder->feeder, keep_feeding, seeder, err);
}

void seeder_stop(struct seeder *seeder)
{
    if (!seeder)
        return;
    pthread_mutex_lock(&seeder->lock);
    seeder->stopping = true;
    pthread_mutex_unlock(&seeder->lock);
    eventfd_write(seeder->wake, 1);
    thread_join(&seeder->feeder);
    for (size_t i = 0; i < DEVICE_LIMIT; i++)
        fd_close(&seeder->devices[i].fd);
    fd_close(&seeder->wake);
    free(seeder->draws);
    free(seeder);
}
