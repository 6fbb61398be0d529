/* Lets this process read and change the caller's own files whatever their modes. */
#include "sandbox/staging/owner.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

#include "sandbox/jail/namespaces.h"

int owner_become(struct error *err)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (uid == 0)
        return 0;
    /* A thread that has been joined counts for a moment longer. */
    for (int tries = 0; unshare(CLONE_NEWUSER) < 0; tries++) {
        if (errno != EINVAL || tries == 5000)
            return error_set(err, errno, "create a user namespace");
        usleep(1000);
    }
    return namespaces_map_ids(uid, uid, gid, gid) < 0 ? error_set(err, errno, "map the caller's ids") : 0;
}
