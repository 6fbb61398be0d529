/* Answers sysinfo(2) with the memory limit. sysconf(3), and so Java and .NET, read the memory size there. */
#include <sys/sysinfo.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "sandbox/monitor/clients.h"

struct notify_reply sysinfo_handle(void *owner, const struct trapped_call *trapped)
{
    const struct observer *observer = owner;
    if (trapped->call->kind != CALL_SYSINFO)
        return notify_not_mine;
    /* The kernel fills the padding too, so none of this stack reaches the tool. */
    struct sysinfo info;
    AUTO_FD int memory = trapped_open_memory(trapped);
    if (memory < 0 || sysinfo(&info) < 0)
        return notify_continue;
    /* As on an idle machine with no swap. */
    info.totalram = info.freeram = observer->files->plan->visible_memory / info.mem_unit;
    info.sharedram = info.bufferram = info.totalswap = info.freeswap = 0;
    if (pwrite(memory, &info, sizeof info, (off_t)trapped_argument(trapped, 1)) != sizeof info)
        return notify_continue;
    return notify_return(0);
}
