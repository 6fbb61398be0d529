/* Answers sysinfo(2) with the memory limit. */
#include "sandbox/monitor/sysinfo.h"

#include <sys/sysinfo.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "sandbox/monitor/notify.h"
#include "sandbox/monitor/tracee.h"

bool sysinfo_answer(int listener, const struct seccomp_notif *request, uint64_t bytes)
{
    /* The kernel fills the padding too, so none of this stack reaches the tool. */
    struct sysinfo info;
    /* Opened first and checked after, so that no write can reach a stranger who has inherited the number. */
    AUTO_FD int memory = tracee_open_memory((pid_t)request->pid);
    if (memory < 0 || !notify_is_open(listener, request) || sysinfo(&info) < 0)
        return false;
    info.totalram = info.freeram = bytes / info.mem_unit;
    info.sharedram = info.bufferram = info.totalswap = info.freeswap = 0;
    if (pwrite(memory, &info, sizeof info, (off_t)request->data.args[0]) != sizeof info)
        return false;
    notify_answer(listener, request, 0);
    return true;
}
