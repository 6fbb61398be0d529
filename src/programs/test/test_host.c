/* Builds a test host. */
#include "programs/test/test_host.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/securebits.h>
#include <net/if.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"
#include "programs/test/fixtures.h"
#include "sandbox/jail/namespaces.h"
#include "sandbox/staging/files.h"

#define CGROUPS "/sys/fs/cgroup"

pid_t test_host_fork(struct error *err)
{
    /* Root does without a user namespace where it can, so that tooljail is tested as real root. */
    cap_t own = cap_get_proc();
    cap_flag_value_t mounts = CAP_CLEAR, networks = CAP_CLEAR;
    cap_get_flag(own, CAP_SYS_ADMIN, CAP_EFFECTIVE, &mounts);
    cap_get_flag(own, CAP_NET_ADMIN, CAP_EFFECTIVE, &networks);
    cap_free(own);
    uint64_t kinds = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;
    bool needs_user = !mounts || !networks;
    uid_t uid = geteuid();
    gid_t gid = getegid();
    AUTO_FD int pidfd = -1;
    pid_t pid = namespaces_fork(kinds | (needs_user ? CLONE_NEWUSER : 0), -1, &pidfd, err);
    /* Where the ids cannot be mapped, the first mount fails and says why. */
    if (pid == 0 && needs_user)
        namespaces_map_ids(uid, uid, gid, gid);
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid;
}

/* Returns the directory that is to hold PATH. */
static int make_parents(const char *path)
{
    AUTO_FD int top = open(TEST_HOST_MOUNT, O_PATH | O_CLOEXEC);
    return top < 0 ? -1 : files_ensure_parents(top, path + strlen(TEST_HOST_MOUNT), 0755);
}

int test_host_make(const char *path, const void *content, size_t length, mode_t mode, struct error *err)
{
    const char *name = strrchr(path, '/') + 1;
    AUTO_FD int parent = make_parents(path);
    if (parent >= 0 && !*name)
        return 0;
    AUTO_FD int fd =
        parent < 0 ? -1 : openat(parent, name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
    return fd < 0 || fd_write_all(fd, content, length) < 0 ? error_set(err, errno, "make %s", path) : 0;
}

int test_host_make_link(const char *path, const char *target, struct error *err)
{
    AUTO_FD int parent = make_parents(path);
    if (parent < 0 || symlinkat(target, parent, path_name(path)) < 0)
        return error_set(err, errno, "make %s", path);
    return 0;
}

static int mount_tmpfs(const char *path, const char *options)
{
    return mount("tmpfs", path, "tmpfs", MS_NODEV, options);
}

static int make_host_read_only(bool jailed, struct error *err)
{
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    AUTO_FD int cgroups = jailed ? tree_clone(AT_FDCWD, CGROUPS, 0) : -1;
    if (mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &read_only, sizeof read_only) < 0)
        return error_set(err, errno, "make the host read-only");
    if (cgroups >= 0 && move_mount(cgroups, "", AT_FDCWD, CGROUPS, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_set(err, errno, "mount " CGROUPS);
    if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        return error_set(err, errno, "mount /proc (see tooljail doctor)");
    return mount_tmpfs("/dev/shm", "size=256m") < 0 ? error_set(err, errno, "mount /dev/shm") : 0;
}

static int make_files(const char *probe, struct error *err)
{
    static const char *const directories[] = {TEST_HOST_WORKDIR "/", TEST_HOST_HOME "/",
                                              TEST_HOST_KEPT_HOME "/", TEST_HOST_TMP "/",
                                              TEST_HOST_STATE "/"};
    if (mount_tmpfs(TEST_HOST_MOUNT, "size=1g,mode=755") < 0)
        return error_set(err, errno, "mount " TEST_HOST_MOUNT " (a room needs that directory to exist)");
    for (size_t i = 0; i < COUNT(directories); i++)
        if (test_host_make(directories[i], NULL, 0, 0, err) < 0)
            return -1;
    if (test_host_make(TEST_HOST_BIN "/probe", NULL, 0, 0755, err) < 0)
        return -1;
    return mount(probe, TEST_HOST_BIN "/probe", NULL, MS_BIND, NULL) < 0
               ? error_set(err, errno, "mount %s", probe)
               : 0;
}

/* Every name is looked up at the DNS canary. */
static int redirect_name_service(struct error *err)
{
    static const struct {
        const char *path, *text;
    } files[] = {
        {"/etc/resolv.conf", "nameserver 127.0.0.1\n"},
        {"/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n"},
        {"/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
    };
    for (size_t i = 0; i < COUNT(files); i++) {
        char own[PATH_MAX];
        snprintf(own, sizeof own, TEST_HOST_RUNNER "%s", files[i].path);
        if (test_host_make(own, files[i].text, strlen(files[i].text), 0644, err) < 0)
            return -1;
        if (mount(own, files[i].path, NULL, MS_BIND, NULL) < 0 && errno != ENOENT)
            return error_set(err, errno, "mount %s", files[i].path);
    }
    return 0;
}

/* These would act outside the test host: they resolve names, or take its pids for the real host's. */
static int hide_daemons(struct error *err)
{
    static const char *const places[] = {"/var/run/nscd", "/run/systemd", "/run/dbus", "/run/user"};
    for (size_t i = 0; i < COUNT(places); i++)
        if (mount_tmpfs(places[i], "size=4k") < 0 && errno != ENOENT)
            return error_set(err, errno, "cover %s", places[i]);
    return 0;
}

/* An address on the loopback device makes its whole class C network local. */
static int open_network(struct error *err)
{
    struct ifreq up = {.ifr_name = "lo", .ifr_flags = IFF_UP}, alias = {.ifr_name = "lo:room"};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = inet_addr(TEST_HOST_ADDRESS)};
    memcpy(&alias.ifr_addr, &address, sizeof address);
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &up) < 0 || ioctl(fd, SIOCSIFADDR, &alias) < 0)
        return error_set(err, errno, "bring up the loopback device");
    return 0;
}

int test_host_build(const char *probe, bool jailed, const char *state, struct error *err)
{
    umask(022);
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return error_set(err, errno, "make the mounts private (see tooljail doctor)");
    AUTO_FD int kept = state ? tree_clone(AT_FDCWD, state, 0) : -1;
    if (make_host_read_only(jailed, err) < 0 || make_files(probe, err) < 0 ||
        redirect_name_service(err) < 0 || hide_daemons(err) < 0 || open_network(err) < 0)
        return -1;
    if (state && move_mount(kept, "", AT_FDCWD, TEST_HOST_STATE, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_set(err, errno, "mount %s", state);
    return chdir(TEST_HOST_WORKDIR) < 0 ? error_set(err, errno, "enter " TEST_HOST_WORKDIR) : 0;
}

int test_host_drop_capabilities(void)
{

    cap_t none = cap_init();
    int status = cap_set_secbits(SECBIT_NOROOT | SECBIT_NOROOT_LOCKED) < 0 ? -1 : cap_set_proc(none);
    cap_free(none);
    return status;
}
