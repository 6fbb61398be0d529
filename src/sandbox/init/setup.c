/* The steps by which init builds the jail, in their order. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/unshare.h"
#include "sandbox/init/control.h"
#include "sandbox/init/init.h"
#include "sandbox/init/mask.h"
#include "sandbox/init/network.h"
#include "sandbox/init/tripwire.h"

static int detach_from_caller(struct init *init, struct error *err)
{
    (void)init;
    /* Before Linux 6.14, a program that is executed by descriptor is named after that number. */
    prctl(PR_SET_NAME, INIT_PROGRAM);
    if (fcntl(INIT_CONTROL_FD, F_SETFD, FD_CLOEXEC) < 0)
        return error_set(err, errno, "fcntl");
    /* A process group reaches across PID namespaces. */
    return setsid() < 0 ? error_set(err, errno, "setsid") : 0;
}

/* The tool can send PID 1 only the signals that it handles or blocks. Ignored ones outlast an exec. */
static int reset_signals(struct init *init, struct error *err)
{
    (void)init;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL) < 0 ? error_set(err, errno, "unblock them") : 0;
}

static int enter_namespaces(struct init *init, struct error *err)
{
    (void)init;
    return unshare_network_ipc_uts(err);
}

static int start_loopback(struct init *init, struct error *err)
{
    (void)init;
    return network_start_loopback(err);
}

static int receive_spec(struct init *init, struct error *err)
{
    struct jail_request request;
    int fds[CONTROL_REQUEST_FDS];
    if (!control_receive(&request, fds) || request.type != JAIL_BUILD)
        return error_set(err, 0, "the supervisor is gone");
    AUTO_FD int file = fds[0];
    init->spec.wants_tripwire = request.value;
    size_t length;
    char *bytes;
    if (control_read_message(&bytes, &length, &init->arena, file, err) < 0)
        return -1;
    return spec_decode_jail(&init->spec, &init->arena, bytes, length, err);
}

static int finish_namespaces(struct init *init, struct error *err)
{
    const char *name = init->spec.hostname;
    /* This late, so that the copy has the host's current mounts. */
    if (unshare_mounts(err) < 0)
        return -1;
    return sethostname(name, strlen(name)) < 0 ? error_set(err, errno, "set the host name") : 0;
}

static int open_network(struct init *init, struct error *err)
{
    size_t count = init->spec.network.socket_count;
    AUTO_FREE int *sockets = memory_alloc(count * sizeof *sockets);
    if (network_configure(&init->spec.network, sockets, &init->publish_service, err) < 0)
        return -1;
    struct jail_report report = {.type = INIT_SOCKETS};
    for (size_t i = 0; i < count; i += FD_PASS_MAX)
        if (fd_send(INIT_CONTROL_FD, &report, sizeof report, sockets + i, MIN(count - i, FD_PASS_MAX)) < 0)
            return error_set(err, errno, "hand over the sockets");
    for (size_t i = 0; i < count; i++)
        fd_close(&sockets[i]);
    return 0;
}

/* A socket pair, if WANTED: init serves requests on one end, and the other is a handle. */
static int open_service(bool wanted, int *service, int *handle, struct error *err)
{
    if (wanted && fd_socket_pair(SOCK_SEQPACKET, service, handle) < 0)
        return error_set(err, errno, "socketpair");
    return 0;
}

static int open_pair_service(struct init *init, struct error *err)
{
    return open_service(init->spec.serves_pairs, &init->pair_service, &init->handles[JAIL_PAIRS], err);
}

static int open_review_service(struct init *init, struct error *err)
{
    return open_service(init->spec.serves_review, &init->review_service, &init->handles[JAIL_REVIEW], err);
}

/* Only the supervisor keeps the device, so that its death fails every request that waits there. */
static int lay_tripwire(struct init *init, struct error *err)
{
    int handles[JAIL_HANDLES];
    for (size_t i = 0; i < JAIL_HANDLES; i++)
        handles[i] = -1;
    AUTO_FD int layer = tripwire_create(&handles[JAIL_FUSE]);
    handles[JAIL_LAYER] = layer;
    handles[JAIL_OWN] = init->root.own;
    control_report((struct jail_report){.type = INIT_TRIPWIRE}, layer < 0 ? NULL : handles);
    fd_close(&handles[JAIL_FUSE]);
    return layer < 0 ? 0 : root_stack_on(&init->root, &init->spec, layer, err);
}

static int build_root(struct init *init, struct error *err)
{
    mode_t mask = umask(0);
    bool is_built = root_begin(&init->root, &init->spec, err) == 0 &&
                    (!init->spec.wants_tripwire || lay_tripwire(init, err) == 0) &&
                    root_mount_all(&init->root, &init->spec, err) == 0;
    umask(mask);
    fd_close(&init->root.own);
    bool has_overlay = init->spec.layers || init->root.has_tripwire;
    return is_built ? open_service(has_overlay, &init->overlay_service, &init->handles[JAIL_OVERLAY], err)
                    : -1;
}

static int open_handles(struct init *init, struct error *err)
{
    int root = init->root.tree;
    init->handles[JAIL_ROOT] = root;
    init->handles[JAIL_SCRATCH] = init->root.scratch;
    init->handles[JAIL_PROC] = openat(root, "proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    init->handles[JAIL_SYSV_SHM] = openat(root, "proc/sysvipc/shm", O_RDONLY | O_CLOEXEC);
    init->mount_table = openat(root, "proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    if (init->spec.layers &&
        (init->handles[JAIL_MOUNTS] = openat(root, "proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0)
        return error_set(err, errno, "open the mount namespace");
    return init->handles[JAIL_PROC] < 0 || init->mount_table < 0 ? error_set(err, errno, "open /proc") : 0;
}

static int mount_masks(struct init *init, struct error *err)
{
    return mask_all(&init->root, &init->spec, err);
}

static int enter_root(struct init *init, struct error *err)
{
    return root_enter(&init->root, &init->spec, err);
}

/*
 * Init keeps the power to mount. Either measure keeps the tool from tracing it or reading its /proc: it is
 * not dumpable, and it has capabilities that the tool lacks. The supervisor still may, as the owner of the
 * user namespace in which init was executed.
 */
static int drop_privileges(struct init *init, struct error *err)
{
    /*
     * To mount masks; to reach the private directory, and in an overlay to empty read-only directories; and
     * for the tool's process to drop the bounding set. None is inheritable, which also empties the ambient
     * set that carried them all across init's exec.
     */
    cap_t kept = cap_from_text(init->spec.layers ? "cap_sys_admin,cap_dac_override,cap_setpcap=ep"
                                                 : "cap_sys_admin,cap_dac_read_search,cap_setpcap=ep");
    /* In a session, to add routes and listeners to the jail's own network namespace. */
    const cap_value_t network[] = {CAP_NET_ADMIN, CAP_NET_BIND_SERVICE, CAP_NET_RAW};
    cap_flag_value_t grows = network_grows(&init->spec.network) ? CAP_SET : CAP_CLEAR;
    int status = -1;
    if (kept && cap_set_flag(kept, CAP_PERMITTED, COUNT(network), network, grows) == 0 &&
        cap_set_flag(kept, CAP_EFFECTIVE, COUNT(network), network, grows) == 0)
        status = cap_set_proc(kept);
    cap_free(kept);
    if (status < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_set(err, errno, "give up privileges");
    return 0;
}

static const struct init_step jail_steps[] = {
    {"descriptors", detach_from_caller},
    {"signals", reset_signals},
    {"namespaces", enter_namespaces},
    {"network", start_loopback},
    {"start", receive_spec}, /* the steps above run while the supervisor plans, or before a call comes */
    {"namespaces", finish_namespaces},
    {"network", open_network},
    {"seed", open_pair_service},
    {"review", open_review_service},
    {"mounts", build_root},       /* while the host's paths and /proc are there */
    {"handles", open_handles},    /* before the masks, so that no change to them goes unseen */
    {"landlock", landlock_build}, /* before the masks, which may lie over a mount */
    {"covers", mount_masks},
    {"root", enter_root},
    {"init", drop_privileges},    /* before any process of the tool's exists */
    {"launcher", launcher_start}, /* a thread has the capabilities that init has at its start */
};

int init_run_steps(struct init *init, const struct init_step *steps, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (steps[i].run(init, err) < 0)
            return error_context(err, "%s", steps[i].name);
    return 0;
}

int setup_jail(struct init *init, struct error *err)
{
    if (init_run_steps(init, jail_steps, COUNT(jail_steps), err) < 0)
        return -1;
    struct stat empty;
    if (fstatat(init->root.private_dir, PRIVATE_FILE, &empty, 0) < 0)
        return error_set(err, errno, "covers: look at the empty file");
    struct jail_report report = {
        .type = INIT_BUILT, .code = init->root.has_tripwire, .empty_device = empty.st_dev};
    control_report(report, init->handles);
    return 0;
}
