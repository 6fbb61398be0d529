/* Loads the seccomp filters that the supervisor has compiled into the calling process. */
#include "sandbox/init/filter.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

static int load(const struct sock_fprog *program, unsigned long flags)
{
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, program);
}

int filter_load(const struct filter_spec *filter, int *listener, struct error *err)
{
    /* Once the observer has received a notification, only a fatal signal interrupts the call. */
    const unsigned long listening = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    if (filter->allowlist.len && load(&filter->allowlist, 0) < 0)
        return error_set(err, errno, "load the allowlist");
    int status = load(&filter->rules, filter->listens ? listening : 0);
    *listener = filter->listens ? status : -1;
    if (status < 0 && errno == EBUSY && filter->listener_need)
        return error_set(err, 0,
                         "the policy %s, but a parent process already has a seccomp listener, and "
                         "the kernel allows only one; run tooljail outside that parent",
                         filter->listener_need);
    if (status < 0 && errno == EBUSY && filter->fallback.len)
        status = load(&filter->fallback, 0);
    return status < 0 ? error_set(err, errno, "load the rules") : 0;
}
