/* Tries each layer of the jail on this host, through the code that a call uses. */
#include "programs/tooljail/doctor_trials.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/helper.h"
#include "lib/base/process.h"
#include "lib/base/unshare.h"
#include "programs/tooljail/doctor_apparmor.h"
#include "sandbox/jail/landlock.h"
#include "sandbox/jail/namespaces.h"
#include "sandbox/monitor/tripwire.h"
#include "sandbox/supervisor/call.h"

enum {
    TIMEOUT_MS = 30000
};

struct doctor {
    struct arena *arena;
    struct caller caller;
    struct policy standard; /* `default` */
    const char *workdir;
    struct diagnosis *diagnosis;
};

/* One jailed shell script, under the default policy but for the next two fields. */
struct doctor_script {
    const char *text;
    unsigned require;
    struct entry_list denied_syscalls;
    const char *refused_op; /* that the log must then hold, or NULL */
};

static enum trial_state set_detail(const struct doctor *doctor, struct doctor_trial *trial,
                                   enum trial_state state, const char *detail)
{
    trial->detail = arena_copy(doctor->arena, detail);
    return state;
}

static int check_result(const struct result *result, const struct doctor_script *script, struct error *err)
{
    if (result->outcome == OUTCOME_SETUP_FAILED || result->outcome == OUTCOME_EXEC_FAILED) {
        *err = result->error;
        return -1;
    }
    if (result_status(result) != 0)
        return error_set(err, 0, "in a jail, `%s` gave status %d", script->text, result_status(result));
    bool logged = !script->refused_op;
    for (size_t i = 0; i < result->violations.count && !logged; i++)
        logged = strcmp(result->violations.items[i].op, script->refused_op) == 0;
    return logged ? 0 : error_set(err, 0, "in a jail, `%s` left no violation", script->text);
}

/* ENFORCEMENT may be NULL. */
static int run_script(const struct doctor *doctor, const struct doctor_script *script,
                      struct enforcement *enforcement, struct error *err)
{
    struct policy policy = doctor->standard;
    policy.require = script->require;
    policy.syscalls.deny = script->denied_syscalls;
    policy.limits.wall_ms = TIMEOUT_MS;
    policy.filesystem.temporary = (struct entry_list){&(struct entry){.text = "/**", .origin = "doctor"}, 1};
    struct result result;
    result_init(&result);
    result.policy = &policy;
    struct events events = {.fd = -1, .id = result.id};
    call_run(&result, &(struct call_request){.policy = &policy,
                                             .caller = &doctor->caller,
                                             .argv = (char *[]){"sh", "-c", (char *)script->text, NULL},
                                             .workdir = doctor->workdir,
                                             .events = &events});
    int status = check_result(&result, script, err);
    if (enforcement)
        *enforcement = result.enforcement;
    result_free(&result);
    return status;
}

/* SUCCESS is the trial's detail if SCRIPT passes. */
static enum trial_state try_script(const struct doctor *doctor, struct doctor_trial *trial,
                                   const struct doctor_script *script, const char *success)
{
    struct error err;
    if (run_script(doctor, script, NULL, &err) < 0)
        return set_detail(doctor, trial, TRIAL_FAILED, err.message);
    return set_detail(doctor, trial, TRIAL_OK, success);
}

static enum trial_state try_install(struct doctor *doctor, struct doctor_trial *trial)
{
    char gateway[PATH_MAX], init[PATH_MAX];
    struct error err;
    if (helper_find(gateway, "tooljail-gateway", &err) < 0 || helper_find(init, INIT_PROGRAM, &err) < 0)
        return set_detail(doctor, trial, TRIAL_FAILED, err.message);
    return set_detail(doctor, trial, TRIAL_OK, gateway);
}

/* AppArmor lets the namespaces be made, and refuses what comes next. So the child must get as far as that. */
static int enter_namespaces(const struct caller *caller, struct error *err)
{
    AUTO_FD int reader = -1, writer = -1, pidfd = -1;
    if (fd_pipe(&reader, &writer) < 0)
        return error_set(err, errno, "pipe");
    pid_t child = namespaces_fork(NAMESPACES_AT_FORK, -1, &pidfd, err);
    if (child == 0) {
        if (namespaces_map_caller(caller, err) == 0 && unshare_network_ipc_uts(err) == 0 &&
            unshare_mounts(err) == 0)
            _exit(0);
        fd_write_all(writer, err, sizeof *err);
        _exit(1);
    }
    fd_close(&writer);
    if (child < 0)
        return -1;
    int status = process_wait(child);
    if (status < 0)
        return error_set(err, errno, "waitpid");
    if (status != 0 && read(reader, err, sizeof *err) != sizeof *err)
        error_format(err, 0, "the first process in the namespaces was killed");
    return status == 0 ? 0 : -1;
}

static enum trial_state try_namespaces(struct doctor *doctor, struct doctor_trial *trial)
{
    struct error err, blocker;
    if (enter_namespaces(&doctor->caller, &err) == 0)
        return set_detail(doctor, trial, TRIAL_OK, "user, mount, PID, network, IPC, UTS and cgroup");
    if (unshare_is_restricted_by_apparmor() &&
        doctor_apparmor_commands(&trial->commands, doctor->arena, &blocker) < 0)
        error_append(&err, "%s", blocker.message);
    return set_detail(doctor, trial, TRIAL_FAILED, err.message);
}

static enum trial_state try_mounts(struct doctor *doctor, struct doctor_trial *trial)
{
    struct doctor_script own_root = {
        .text = "read pid rest </proc/self/stat && test $pid = 2 && test ! -w / && : >/tmp/file"};
    return try_script(doctor, trial, &own_root,
                      "a read-only root of its own, scratch space and a fresh /proc");
}

static enum trial_state try_landlock(struct doctor *doctor, struct doctor_trial *trial)
{
    struct error err;
    int abi = landlock_probe(&err);
    if (!abi)
        return set_detail(doctor, trial, TRIAL_FAILED, err.message);
    trial->detail = arena_printf(doctor->arena, "ABI %d", abi);
    if (abi >= LANDLOCK_ABI_SOCKETS)
        return TRIAL_OK;
    trial->detail =
        arena_printf(doctor->arena,
                     "%s; a tool can connect to a host's socket that lies in a granted directory; "
                     "hide such sockets, or use a kernel with ABI %d",
                     trial->detail, LANDLOCK_ABI_SOCKETS);
    return TRIAL_REDUCED;
}

static enum trial_state try_seccomp(struct doctor *doctor, struct doctor_trial *trial)
{
    struct entry denied = {.text = "chdir", .origin = "doctor"};
    struct doctor_script refused_call = {.text = "! cd /", .denied_syscalls = {&denied, 1}};
    return try_script(doctor, trial, &refused_call, "a denied system call fails");
}

static enum trial_state try_audit(struct doctor *doctor, struct doctor_trial *trial)
{
    struct doctor_script refused_write = {
        .text = "! true >/file", .require = REQUIRE_AUDIT, .refused_op = "write"};
    struct error err;
    if (run_script(doctor, &refused_write, NULL, &err) == 0)
        return set_detail(doctor, trial, TRIAL_OK, "a refused write is logged, with its path");
    error_prepend(&err, "the walls hold, but refused file calls are not logged");
    return set_detail(doctor, trial, TRIAL_REDUCED, err.message);
}

static enum trial_state try_tripwire(struct doctor *doctor, struct doctor_trial *trial)
{
    struct doctor_script refused_read = {.text = "! true </etc/shadow", .refused_op = "read"};
    struct enforcement enforcement = {0};
    struct error err;
    const char *obstacle = tripwire_obstacle();
    if (!obstacle && run_script(doctor, &refused_read, &enforcement, &err) < 0)
        return set_detail(doctor, trial, TRIAL_REDUCED, err.message);
    if (enforcement.reads && strcmp(enforcement.reads, "tripwire") == 0)
        return set_detail(doctor, trial, TRIAL_OK, "a refused read is logged, and the others take no trap");
    trial->detail = arena_printf(doctor->arena, "every read is trapped, which slows searches and builds: %s",
                                 obstacle ? obstacle : "a jail may not mount FUSE or overlayfs here");
    return TRIAL_REDUCED;
}

static enum trial_state try_gateway(struct doctor *doctor, struct doctor_trial *trial)
{
    /* The default policy allows no name, so the gateway answers by itself and no packet leaves. */
    struct doctor_script refused_name = {.text = "getent hosts doctor.test; test $? = 2",
                                         .refused_op = "resolve"};
    return try_script(doctor, trial, &refused_name, "it starts, and refuses a name that is not allowed");
}

static enum trial_state try_default(struct doctor *doctor, struct doctor_trial *trial)
{
    struct doctor_script plain = {.text = "test -w .", .require = doctor->standard.require};
    struct error err;
    doctor->diagnosis->usable = run_script(doctor, &plain, &doctor->diagnosis->enforcement, &err) == 0;
    if (!doctor->diagnosis->usable)
        return set_detail(doctor, trial, TRIAL_FAILED, err.message);
    return set_detail(doctor, trial, TRIAL_OK, "the default policy runs");
}

/* *WHY is NULL if a call with these LIMITS gets a cgroup. */
static int find_why_no_cgroup(const char **why, const struct doctor *doctor, const struct limits *limits,
                              struct error *err)
{
    struct limiter *limiter;
    if (limiter_create(&limiter, &(struct limiter_request){.limits = limits}, err) < 0)
        return -1;
    *why = limiter_why_no_cgroup(limiter);
    if (*why)
        *why = arena_copy(doctor->arena, *why);
    limiter_destroy(limiter);
    return 0;
}

static enum trial_state try_limits(struct doctor *doctor, struct doctor_trial *trial)
{
    struct limits own = doctor->standard.limits;
    own.cpu_ms = TIMEOUT_MS;
    const char *why_not_default, *why_not_own;
    struct error err;
    /* In this order, since the second may move this process to a scope. */
    if (find_why_no_cgroup(&why_not_default, doctor, &doctor->standard.limits, &err) < 0 ||
        find_why_no_cgroup(&why_not_own, doctor, &own, &err) < 0)
        return set_detail(doctor, trial, TRIAL_FAILED, err.message);

    bool got_cgroup =
        run_script(doctor, &(struct doctor_script){.text = ":", .require = REQUIRE_CGROUP}, NULL, &err) == 0;
    if (!why_not_default)
        return set_detail(doctor, trial, got_cgroup ? TRIAL_OK : TRIAL_FAILED,
                          got_cgroup ? "cgroup v2" : err.message);
    const char *rest = why_not_own;
    if (!why_not_own)
        rest = "a policy with limits of its own gets a cgroup from systemd";
    else if (!got_cgroup)
        rest = arena_printf(doctor->arena, "a call is refused if %s", err.message);
    trial->detail = arena_printf(doctor->arena, "the watchdog, which samples and so can overshoot; %s", rest);
    return TRIAL_REDUCED;
}

static const struct {
    const char *name;
    enum trial_state (*run)(struct doctor *doctor, struct doctor_trial *trial);
    bool needs_jail, builds_jail;
} layers[] = {
    {"install", try_install, .builds_jail = true},
    {"namespaces", try_namespaces, .builds_jail = true},
    {"mounts", try_mounts, .needs_jail = true, .builds_jail = true},
    {"landlock", try_landlock, .needs_jail = false},
    {"seccomp", try_seccomp, .needs_jail = true},
    {"audit", try_audit, .needs_jail = true},
    {"tripwire", try_tripwire, .needs_jail = true},
    {"gateway", try_gateway, .needs_jail = true},
    {"default", try_default, .needs_jail = true},
    {"limits", try_limits, .needs_jail = true}, /* last: after it, every call could find a cgroup */
};

static struct doctor_trial skipped(const char *name)
{
    return (struct doctor_trial){
        .name = name, .state = TRIAL_SKIPPED, .detail = "there is no jail to try it in"};
}

/* Every jail takes all the steps of set-up, and a failure starts with its step's name, as in "seccomp: ". */
static void attribute_to_step(struct diagnosis *diagnosis, struct doctor_trial *failed)
{
    for (size_t i = 0; i < diagnosis->trials.count; i++) {
        struct doctor_trial *owner = &diagnosis->trials.items[i];
        size_t length = strlen(owner->name);
        if (owner == failed || strncmp(failed->detail, owner->name, length) != 0 ||
            failed->detail[length] != ':')
            continue;
        *owner = (struct doctor_trial){.name = owner->name, .state = TRIAL_FAILED, .detail = failed->detail};
        *failed = skipped(failed->name);
        return;
    }
}

static void try_layers(struct doctor *doctor)
{
    struct diagnosis *diagnosis = doctor->diagnosis;
    for (size_t i = 0; i < COUNT(layers); i++)
        LIST_ADD(doctor->arena, &diagnosis->trials, skipped(layers[i].name));
    struct doctor_trial *blocker = NULL;
    for (size_t i = 0; i < COUNT(layers); i++) {
        struct doctor_trial *trial = &diagnosis->trials.items[i];
        if (blocker && layers[i].needs_jail)
            continue;
        trial->state = layers[i].run(doctor, trial);
        if (layers[i].builds_jail && trial->state != TRIAL_OK)
            blocker = trial;
    }
    if (blocker)
        attribute_to_step(diagnosis, blocker);
}

int doctor_diagnose(struct diagnosis *out, struct arena *arena, struct error *err)
{
    *out = (struct diagnosis){0};
    char workdir[] = "/tmp/tooljail-doctor.XXXXXX";
    struct doctor doctor = {.arena = arena, .workdir = workdir, .diagnosis = out};
    if (caller_identify(&doctor.caller, arena, err) < 0)
        return -1;
    struct policy_request request = {.home = doctor.caller.real_home, .cwd = doctor.caller.cwd};
    int status = policy_load(&doctor.standard, &request, err);
    if (status == 0 && !mkdtemp(workdir))
        status = error_set(err, errno, "make a workdir in /tmp");
    if (status == 0) {
        try_layers(&doctor);
        rmdir(workdir);
    }
    policy_free(&doctor.standard);
    return status;
}
