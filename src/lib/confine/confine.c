/* Drops capabilities, and applies Landlock and a seccomp allowlist. */
#include "lib/confine/confine.h"

#include <errno.h>
#include <linux/landlock.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/memory.h"

/* Landlock's later additions, which the headers of Linux 6.1 lack. */
enum {
    PORTS_ABI = 4,
    PORT_RULE = 2,
    PORT_BIND = 1,
    PORT_CONNECT = 2,
    SCOPES_ABI = 6,
    SCOPE_SIGNALS = 2
};

struct ruleset {
    uint64_t files, ports, scopes;
};

static const struct confine_call basic_calls[] = {
    ALLOW(brk),
    ALLOW(munmap),
    ALLOW(mremap),
    ALLOW(madvise),
    ALLOW(restart_syscall),
    ALLOW(exit_group),
    ALLOW(sigaltstack), /* AddressSanitizer calls it before an exit */
    {SCMP_SYS(mmap), 2, {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}, {3, SCMP_CMP_MASKED_EQ, MAP_SHARED, 0}}}};

static int drop_privileges(bool keeps_dac_read_search)
{
    const cap_value_t reading = CAP_DAC_READ_SEARCH;
    cap_flag_value_t is_held = CAP_CLEAR;
    cap_t set = cap_get_proc();
    bool failed = !set ||
                  (keeps_dac_read_search && cap_get_flag(set, reading, CAP_EFFECTIVE, &is_held) < 0) ||
                  cap_clear(set) < 0 || cap_set_flag(set, CAP_PERMITTED, 1, &reading, is_held) < 0 ||
                  cap_set_flag(set, CAP_EFFECTIVE, 1, &reading, is_held) < 0 || cap_set_proc(set) < 0;
    cap_free(set);
    return failed ? -1 : prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

static int apply_landlock(const struct confinement *kept)
{
    const uint64_t reading = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (abi <= 0)
        return 0;
    /* ABI 1 has 13 rights over files; 2, 3 and 5 each add one. */
    uint64_t files = (UINT64_C(1) << (13 + (abi >= 2) + (abi >= 3) + (abi >= 5))) - 1;
    struct ruleset handled = {.files = kept->reads_all_files ? files & ~reading : files,
                              .ports =
                                  abi >= PORTS_ABI && !kept->uses_all_ports ? PORT_BIND | PORT_CONNECT : 0,
                              .scopes = abi >= SCOPES_ABI && kept->signals_only_itself ? SCOPE_SIGNALS : 0};
    AUTO_FD int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0)
        return -1;
    for (size_t i = 0; i < kept->readable_count; i++) {
        struct landlock_path_beneath_attr rule = {reading, kept->readable[i]};
        if (syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
            return -1;
    }
    for (uint64_t port = 1; handled.ports && kept->ports && port <= UINT16_MAX; port++)
        if (kept->ports[port] &&
            syscall(SYS_landlock_add_rule, ruleset, PORT_RULE, (uint64_t[]){PORT_CONNECT, port}, 0) < 0)
            return -1;
    return (int)syscall(SYS_landlock_restrict_self, ruleset, 0);
}

/* Returns 0, or a negated errno value. */
static int load_filter(const struct confinement *kept)
{
    const struct confine_calls lists[] = {{basic_calls, COUNT(basic_calls)}, kept->calls[0], kept->calls[1]};
    /* EPERM, not SIGSYS: a newer libc may try a call that it can do without. */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int result = filter ? 0 : -ENOMEM;
    for (size_t i = 0; i < COUNT(lists); i++) {
        for (size_t j = 0; result == 0 && j < lists[i].count; j++) {
            const struct confine_call *call = &lists[i].items[j];
            result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call->number, call->count, call->tests);
        }
    }
    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    return result;
}

int confine_self(const struct confinement *kept, struct error *err)
{
    if (drop_privileges(kept->keeps_dac_read_search) < 0)
        return error_set(err, errno, "drop privileges");
    if (apply_landlock(kept) < 0)
        return error_set(err, errno, "apply Landlock");
    int result = kept->calls[0].count ? load_filter(kept) : 0;
    return result < 0 ? error_set(err, -result, "load the seccomp filter") : 0;
}
