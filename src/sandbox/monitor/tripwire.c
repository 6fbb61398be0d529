/* The thread that serves the tripwire's file system. */
#include "sandbox/monitor/tripwire.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/fd.h"

/* NS_GET_PID_FROM_PIDNS, of Linux 6.11. */
#define GET_OUR_PID _IOR(NSIO, 0x6, int)

enum {
    INIT_PID = 1,
    REQUEST_SIZE = 2 * FUSE_MIN_READ_BUFFER
};

struct tripwire_launch {
    struct tripwire *tripwire;
    sem_t done;
    int error;
};

/* That kernel also has what an overlay on tmpfs needs to be like tmpfs: user xattrs (6.6), and O_TMPFILE
 * (6.10). */
const char *tripwire_obstacle(void)
{
#if defined(__x86_64__)
    if (faccessat(AT_FDCWD, "/dev/fuse", R_OK | W_OK, AT_EACCESS) < 0)
        return errno == ENOENT ? "there is no /dev/fuse" : "this user may not open /dev/fuse";
    AUTO_FD int own = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);
    return ioctl(own, GET_OUR_PID, getpid()) < 0 ? "it needs Linux 6.11" : NULL;
#else
    return "it needs x86-64, where a call's arguments outlast the call";
#endif
}

/* Returns whether the asker can be given LOWER_LAYER_MISS. */
static bool report(struct tripwire *tripwire, uint32_t jail_tid, bool only_reader)
{
    pthread_mutex_lock(&tripwire->lock);
    bool is_listening = tripwire->tracer && jail_tid != INIT_PID, is_held = false;
    pid_t tid = is_listening && jail_tid ? ioctl(tripwire->pid_namespace, GET_OUR_PID, jail_tid) : -1;
    if (tid > 0 && tid != tripwire->unread_thread &&
        (!only_reader || hearing_is_reading(&tripwire->hearing, tid)) &&
        !(is_held = tracer_hold(tripwire->tracer, tid, hearing_on_stop, &tripwire->hearing)))
        hearing_on_untraced(&tripwire->hearing, tid);
    pthread_mutex_unlock(&tripwire->lock);
    return is_held || (is_listening && !jail_tid && tripwire->is_classifying);
}

static void serve(struct tripwire *tripwire)
{
    char bytes[REQUEST_SIZE];
    while (!tripwire->is_stopping) {
        struct fuse_request request;
        ssize_t length = read(tripwire->device, bytes, sizeof bytes);
        if (length < 0 && errno == EINTR)
            continue;
        /* ENODEV: it is unmounted. After any other failure, the device's end fails the requests aloud. */
        if (length < 0 || !fuse_parse(&request, bytes, (size_t)length))
            return;
        struct lower_answer answer = lower_layer_answer(&tripwire->layer, &request);
        if (answer.is_news && report(tripwire, request.header.pid, answer.is_cleared) && answer.is_miss)
            answer.reply = fuse_reply_code(&request, LOWER_LAYER_MISS);
        else if (answer.absent[0])
            lower_layer_note_absent(&tripwire->layer, answer.absent);
        if (answer.reply.header.len && write(tripwire->device, &answer.reply, answer.reply.header.len) < 0)
            return;
    }
}

/*
 * A thread that waits for a request which has been read cannot be killed, and the supervisor's own threads
 * make requests. If they shared the device, a SIGKILL at that moment would leave them, and it, for ever. So
 * this thread alone has it, in a descriptor table of its own, and its exit fails every request.
 */
static int keep_only_own_descriptors(const struct tripwire *tripwire)
{
    const int kept[] = {tripwire->device, tripwire->pid_namespace, tripwire->layer.own,
                        tripwire->layer.host.host_root};
    for (unsigned first = 0;;) {
        unsigned next = UINT_MAX;
        for (size_t i = 0; i < COUNT(kept); i++)
            if ((unsigned)kept[i] >= first && (unsigned)kept[i] < next)
                next = (unsigned)kept[i];
        if (next > first && close_range(first, next - 1, CLOSE_RANGE_UNSHARE) < 0)
            return errno;
        if (next == UINT_MAX)
            return 0;
        first = next + 1;
    }
}

static void *run(void *argument)
{
    struct tripwire_launch *launch = argument;
    struct tripwire *tripwire = launch->tripwire;
    thread_allow_interrupts();
    int error = launch->error = keep_only_own_descriptors(tripwire);
    sem_post(&launch->done);
    if (!error)
        serve(tripwire);
    return NULL;
}

/* Init will look each of them up, and would wait for every answer. Meanwhile it is making the mount points.
 */
static void look_up_directories(const struct lower_layer *layer, int root)
{
    struct stat status;
    for (size_t i = 0; i < layer->directories.count; i++)
        fstatat(root, layer->directories.items[i].upper, &status, 0);
}

int tripwire_start(struct tripwire **out, struct jail *jail, const struct classifier *files,
                   struct error *err)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/pid", jail->pid);
    AUTO_FD int device = fd_take(&jail->handles[JAIL_FUSE]), pid_namespace = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_FD int layer_root = fd_take(&jail->handles[JAIL_LAYER]);
    if (pid_namespace < 0)
        return error_set(err, errno, "open the jail's PID namespace");
    struct tripwire *tripwire = *out = memory_alloc(sizeof *tripwire);
    lower_layer_init(&tripwire->layer, files, jail->handles[JAIL_OWN]);
    hearing_init(&tripwire->hearing);
    tripwire->jail = jail;
    tripwire->device = device;
    tripwire->pid_namespace = pid_namespace;
    pthread_mutex_init(&tripwire->lock, NULL);
    struct tripwire_launch launch = {.tripwire = tripwire};
    sem_init(&launch.done, 0, 0);
    if (thread_start(&tripwire->thread, run, &launch, err) < 0)
        return -1;
    TEMP_FAILURE_RETRY(sem_wait(&launch.done));
    if (launch.error)
        return error_set(err, launch.error, "give the tripwire descriptors of its own");
    fd_close(&device);
    look_up_directories(&tripwire->layer, layer_root);
    return 0;
}

void tripwire_listen(struct tripwire *tripwire, struct tracer *tracer)
{
    if (!tripwire)
        return;
    pthread_mutex_lock(&tripwire->lock);
    tripwire->tracer = tracer;
    pthread_mutex_unlock(&tripwire->lock);
}

void tripwire_stop(struct tripwire *tripwire)
{
    if (!tripwire)
        return;
    tripwire->is_stopping = true;
    thread_interrupt_and_join(&tripwire->thread);
}

void tripwire_free(struct tripwire *tripwire)
{
    tripwire_stop(tripwire);
    if (tripwire)
        lower_layer_free(&tripwire->layer);
    free(tripwire);
}
