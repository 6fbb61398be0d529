/* Gains CAP_DAC_OVERRIDE over the caller's own files. */
#include "sandbox/staging/dac_override.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

#include "sandbox/jail/namespaces.h"

int dac_override_acquire(struct error *err)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (uid == 0)
        return 0;
    /* unshare fails with EINVAL while there is another thread, and a joined one lingers for a moment. */
    for (int tries = 0; unshare(CLONE_NEWUSER) < 0; tries++) {
        if (errno != EINVAL || tries == 5000)
            return error_set(err, errno, "create a user namespace");
        usleep(1000);
    }
    return namespaces_map_ids(uid, uid, gid, gid) < 0 ? error_set(err, errno, "map the caller's ids") : 0;
}
