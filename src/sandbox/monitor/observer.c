/* The seccomp trigger. */
#include "sandbox/monitor/observer.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "sandbox/jail/services.h"
#include "sandbox/monitor/decode.h"
#include "sandbox/monitor/notify.h"
#include "sandbox/monitor/seed.h"
#include "sandbox/monitor/sysinfo.h"
#include "sandbox/monitor/tracee.h"

/* An answer is an errno value, or one of these. */
enum {
    CONTINUE = 0,
    NO_ANSWER = -1
};

static int report(const struct observer *observer, const struct seccomp_notif *request,
                  struct finding *finding, int answer)
{
    finding->pid = tracee_jail_pid((pid_t)request->pid);
    tracee_program((pid_t)request->pid, finding->program);
    /* Until its first exec, the tool's process is a copy of this program, whose path is not the jail's. */
    if (!observer->tool_began)
        finding->program[0] = '\0';
    /* Of a thread that was killed meanwhile, only the registers are known to be its own. */
    if (!notify_is_open(observer->listener, request)) {
        if (finding->boundary != BOUNDARY_SYSCALL)
            return answer;
        finding->pid = 0;
        finding->program[0] = '\0';
    }
    return observer->found(observer->owner, finding) ? answer : NO_ANSWER;
}

static const struct entry *denial_of(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->syscalls.deny.count; i++)
        if (strcmp(policy->syscalls.deny.items[i].text, name) == 0)
            return &policy->syscalls.deny.items[i];
    return NULL;
}

/* Says which use was refused, for the calls of which only some are. */
static const char *describe(struct arena *arena, const char *name, const struct seccomp_data *data)
{
    if (!strcmp(name, "clone") || !strcmp(name, "unshare"))
        return arena_printf(arena, "%s(new namespace)", name);
    if (!strcmp(name, "ioctl"))
        return (uint32_t)data->args[1] == TIOCSTI ? "ioctl(TIOCSTI)" : "ioctl(TIOCLINUX)";
    if (!strcmp(name, "socket") || !strcmp(name, "socketpair"))
        return arena_printf(arena, "%s(family %d, protocol %d)", name, (int)data->args[0],
                            (int)data->args[2]);
    return name;
}

static bool is_native(const struct seccomp_data *data)
{
    return data->arch == seccomp_arch_native() && data->nr >= 0 && data->nr < SYSCALL_NUMBERS;
}

static int refuse(const struct observer *observer, const struct seccomp_notif *request, bool sets_id)
{
    AUTO_ARENA struct arena arena = {0};
    const struct seccomp_data *data = &request->data;
    bool native = is_native(data);
    AUTO_FREE char *name = native ? seccomp_syscall_resolve_num_arch(data->arch, data->nr) : NULL;
    const struct entry *denial = name ? denial_of(observer->policy, name) : NULL;
    struct finding finding;
    if (!name)
        finding_set(&finding, BOUNDARY_SYSCALL, "other_abi",
                    arena_printf(&arena, "call %d of ABI %#x", data->nr, data->arch), "built-in",
                    "only the machine's own 64-bit system calls are allowed");
    else if (denial)
        finding_set(&finding, BOUNDARY_SYSCALL, name, name, "syscalls.deny",
                    arena_printf(&arena, "denied by the policy '%s'", denial->origin));
    else if (sets_id)
        finding_set(&finding, BOUNDARY_SYSCALL, name, arena_printf(&arena, "%s(setuid or setgid mode)", name),
                    "built-in", "the file would be root's; run tooljail as another user");
    else
        finding_set(&finding, BOUNDARY_SYSCALL, name, describe(&arena, name, data), "syscalls.allow",
                    arena_printf(&arena, "allow it in the policy, with syscalls: {allow: [%s]}", name));
    return report(observer, request, &finding, EPERM);
}

static bool is_out_of_files(const struct observer *observer, const struct watched_call *call, pid_t tid)
{
    uint64_t limit = observer->policy->limits.open_files;
    return limit != UNLIMITED && observer->level >= WATCH_WRITES && call->kind <= CALL_OPEN_HOW &&
           tracee_files_full(tid, limit);
}

/* In a staged workdir, a directory can be renamed only once init has lifted it into the layer. */
static void prepare_rename(const struct observer *observer, const struct decoded *decoded, bool exchanges)
{
    struct resolved ends[2];
    for (size_t i = 0; i < 2; i++) {
        classify_resolve(&ends[i], observer->files, &decoded->accesses[i]);
        if (!plan_mount_at(observer->files->plan, ends[i].path)->staged)
            return;
    }
    for (size_t i = 0; i < (exchanges ? 2 : 1); i++)
        if (S_ISDIR(ends[i].status.st_mode))
            copy_up_ask(observer->overlay, ends[i].path);
}

/* A look is never denied, and is news only where a grant would change what it finds. */
static int note_look(const struct observer *observer, const struct watched_call *call,
                     const struct decoded *decoded, const struct seccomp_notif *request)
{
    struct finding finding;
    if (observer->level < WATCH_READS || !decoded->access_count)
        return CONTINUE;
    struct access access = decoded->accesses[0];
    /* pip asks whether it may write, and if not, installs elsewhere. */
    bool asks_to_write =
        call->wanted && request->data.args[call->wanted - 1] & W_OK && !observer->policy->audit.looks;
    if (asks_to_write)
        access.kind = ACCESS_METADATA;
    if (classify_access(observer->files, &access, &finding) == VERDICT_NONE ||
        strcmp(finding.rule, asks_to_write ? "filesystem.write" : "filesystem.read") != 0 ||
        (observer->policy->audit.looks &&
         policy_is_quiet(&observer->policy->audit, finding.op, finding.target, NULL)))
        return CONTINUE;
    if (observer->policy->audit.looks)
        snprintf(finding.op, sizeof finding.op, "stat");
    else
        finding.kind = FINDING_STAT;
    finding.via_workdir = path_within(access.path, observer->files->plan->workdir);
    return report(observer, request, &finding, CONTINUE);
}

static bool is_own_script(const struct plan *plan, const char *path)
{
    static const char *const suffixes[] = {".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php", ".pl", ".sh"};
    const char *suffix = strrchr(path, '.');
    bool is_script = false;
    for (size_t i = 0; suffix && i < COUNT(suffixes); i++)
        is_script |= strcmp(suffix, suffixes[i]) == 0;
    return is_script && path_within(path, plan->workdir) && !strstr(path, "/node_modules/") &&
           !strstr(path, "/site-packages/") && !strstr(path, "/vendor/");
}

/* getenv(3) is no system call, so the scripts are the evidence of which variables the tool wanted. */
static void note_script(struct observer *observer, const struct decoded *decoded,
                        const struct seccomp_notif *request)
{
    enum {
        MOST_SCRIPTS = 500
    };
    const struct access *access = decoded->accesses;
    if (observer->level < WATCH_READS || observer->scripts_seen == MOST_SCRIPTS || !decoded->access_count ||
        access->kind != ACCESS_READ || !is_own_script(observer->files->plan, access->path))
        return;
    struct finding finding;
    finding_set(&finding, BOUNDARY_FILESYSTEM, "read", access->path, "", "");
    finding.kind = FINDING_SCRIPT;
    observer->scripts_seen++;
    report(observer, request, &finding, CONTINUE);
}

/* What only the observer can refuse, it refuses at every level. The rest is for the log. */
static enum verdict judge_files(const struct observer *observer, const struct watched_call *call,
                                const struct decoded *decoded, struct finding *finding)
{
    for (const struct access *access = decoded->accesses; access < decoded->accesses + decoded->access_count;
         access++) {
        enum watch_level logged_from = syscalls_level(call) > WATCH_NETWORK ? WATCH_WRITES : WATCH_NETWORK;
        if (access->kind == ACCESS_READ)
            logged_from = WATCH_READS;
        enum verdict verdict = classify_access(observer->files, access, finding);
        if (verdict == VERDICT_DENY || (verdict == VERDICT_REFUSED && observer->level >= logged_from))
            return verdict;
    }
    return VERDICT_NONE;
}

static bool is_late_secret(const struct observer *observer, const struct watched_call *call,
                           const struct decoded *decoded, struct finding *finding)
{
    for (size_t i = 0; i < decoded->access_count && call->kind != CALL_LOOK; i++)
        if (mask_watch_refuse(observer->mask_watch, &decoded->accesses[i], finding))
            return true;
    return false;
}

static int watch(struct observer *observer, const struct watched_call *call,
                 const struct seccomp_notif *request)
{
    struct decoded decoded;
    struct finding finding;
    if (observer->level >= WATCH_WRITES && is_out_of_files(observer, call, (pid_t)request->pid)) {
        finding_set_limit(&finding, "open_files");
        return observer->found(observer->owner, &finding) ? CONTINUE : NO_ANSWER;
    }
    decode_call(&decoded, call, request);
    if (is_late_secret(observer, call, &decoded, &finding))
        return report(observer, request, &finding, EACCES);
    touched_note(observer->mask_watch->touched, call, request, &decoded);
    enum git_watch_result taken =
        git_watch_take(observer->git, observer->listener, request, call, &decoded, &finding);
    if (taken == GIT_WATCH_ANSWERED)
        return NO_ANSWER;
    if (taken == GIT_WATCH_REFUSED)
        return report(observer, request, &finding, EPERM);
    enum stand_in standing = STAND_IN_NONE;
    if (observer->stand_in)
        standing =
            observer->stand_in(observer->stand_in_owner, &(struct trapped_call){call, request, &decoded});
    if (standing == STAND_IN_ANSWERED)
        return NO_ANSWER;
    if (standing == STAND_IN_CONTINUE)
        return CONTINUE;
    note_script(observer, &decoded, request);
    if (call->kind == CALL_LOOK)
        return note_look(observer, call, &decoded, request);
    if (decoded.has_attempt && connect_classify(observer->network, &decoded.attempt, &finding))
        return report(observer, request, &finding, CONTINUE);
    enum verdict verdict = judge_files(observer, call, &decoded, &finding);
    if (verdict != VERDICT_NONE)
        return report(observer, request, &finding, verdict == VERDICT_DENY ? EACCES : CONTINUE);
    if (!hard_links_prepare(observer->links, call, request, &decoded, &finding))
        return report(observer, request, &finding, EACCES);
    int code = 0;
    if (observer->continues)
        code = observer->continues(observer->continues_owner, observer->files,
                                   &(struct trapped_call){call, request, &decoded});
    if (code)
        return code;
    if (call->kind == CALL_RENAME && decoded.access_count == 2)
        moves_note(&observer->moves, observer->files, decoded.accesses);
    if (call->kind == CALL_RENAME && observer->overlay >= 0 && decoded.access_count == 2)
        prepare_rename(observer, &decoded,
                       call->flags && request->data.args[call->flags - 1] & RENAME_EXCHANGE);
    return CONTINUE;
}

/* A seed has opens trapped at every level. Returns whether this call is the seed's, and sets *ANSWER.
 */
static bool seed(const struct observer *observer, const struct watched_call *call,
                 const struct seccomp_notif *request, int *answer)
{
    bool draws = request->data.nr == SYS_getrandom && !denial_of(observer->policy, "getrandom");
    bool opens = call && call->kind <= CALL_OPEN_HOW;
    bool answered = draws ? seeder_getrandom(observer->seeder, request)
                          : opens && seeder_open(observer->seeder, call, request);
    *answer = answered ? NO_ANSWER : CONTINUE;
    return answered || draws;
}

/* Whatever is not known to be merely watched is refused. */
static int judge(struct observer *observer, const struct seccomp_notif *request)
{
    const struct seccomp_data *data = &request->data;
    bool native = is_native(data);
    const struct watched_call *call = native ? observer->watched[data->nr] : NULL;
    if (!call || call->kind != CALL_EXEC)
        observer->tool_began = true;
    if (call && (call->kind == CALL_DEBUG || call->kind == CALL_WAIT)) {
        tracer_take(observer->tracer, observer->listener, call, request);
        return NO_ANSWER;
    }
    if (call && call->kind == CALL_SYSINFO) {
        bool answered = sysinfo_answer(observer->listener, request, observer->files->plan->visible_memory);
        return answered ? NO_ANSWER : CONTINUE;
    }
    bool sets_id = call && observer->host_root && decode_sets_id(call, request);
    int answer;
    if (observer->seeder && native && !sets_id && seed(observer, call, request, &answer))
        return answer;
    return !call || sets_id ? refuse(observer, request, sets_id) : watch(observer, call, request);
}

/* Of Linux 6.6. An earlier kernel refuses it, which costs only time. */
#define SET_FLAGS _IOW('!', 4, uint64_t)

/* How many calls in a row one thread has made, up to STREAK_OF_ONE. */
struct streak {
    uint32_t thread, length;
};

/*
 * A thread that works alone and the observer take turns fastest on one processor. Several threads would be
 * drawn onto that one, and so lose more than they gain.
 */
static void pace(int listener, struct streak *streak, uint32_t thread)
{
    enum {
        STREAK_OF_ONE = 128
    };
    bool was_alone = streak->length == STREAK_OF_ONE;
    *streak = (struct streak){thread, thread == streak->thread ? streak->length + !was_alone : 0};
    uint64_t wakes_in_place = streak->length == STREAK_OF_ONE;
    if (wakes_in_place != was_alone)
        ioctl(listener, SET_FLAGS, wakes_in_place);
}

static void *observe(void *argument)
{
    struct observer *observer = argument;
    struct pollfd ready = {.fd = observer->listener, .events = POLLIN};
    struct streak streak = {0};
    /* POLLHUP: no process is left under the filter. Before Linux 6.11 the ioctl alone would wait for ever. */
    while (TEMP_FAILURE_RETRY(poll(&ready, 1, -1)) > 0 && !(ready.revents & (POLLHUP | POLLNVAL))) {
        /* It fails when a signal has taken the thread out of its call. The ioctl's number fixes the size. */
        struct seccomp_notif request = {0};
        if (!(ready.revents & POLLIN) || ioctl(observer->listener, SECCOMP_IOCTL_NOTIF_RECV, &request) < 0)
            continue;
        pace(observer->listener, &streak, request.pid);
        int answer = judge(observer, &request);
        if (answer == CONTINUE)
            notify_continue(observer->listener, &request);
        else if (answer != NO_ANSWER)
            notify_answer(observer->listener, &request, -answer);
    }
    return NULL;
}

int observer_start(struct observer *observer, struct error *err)
{
    for (const struct watched_call *call = syscalls_watched; call->name; call++) {
        int number = seccomp_syscall_resolve_name(call->name);
        if (number >= 0 && number < SYSCALL_NUMBERS && !denial_of(observer->policy, call->name))
            observer->watched[number] = call;
    }
    if (observer->policy->seed.given &&
        seeder_start(&observer->seeder, observer->policy->seed.value, observer->listener,
                     observer->files->jail_root, observer->pairs, err) < 0)
        return -1;
    return thread_start(&observer->thread, observe, observer, err);
}

void observer_join(struct observer *observer)
{
    thread_join(&observer->thread);
    seeder_stop(observer->seeder);
}
