/* Tries each layer of the jail on this host, through the code that a call uses. */
#include "programs/tooljail/doctor_trials.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/helper.h"
#include "programs/tooljail/doctor_apparmor.h"
#include "sandbox/init/landlock.h"
#include "sandbox/init/namespaces.h"
#include "sandbox/supervisor/call.h"

enum {
    PATIENCE_MS = 30000
};

struct doctor {
    struct arena *arena;
    struct caller caller;
    struct policy standard; /* `default` */
    const char *workdir;
    struct diagnosis *diagnosis;
};

/* One jailed shell script, under the default policy but for the next two fields. */
struct experiment {
    const char *script;
    unsigned require;
    struct entry_list denied_syscalls;
    const char *refused_op; /* that the log must then hold, or NULL */
};

static enum trial_state conclude(const struct doctor *doctor, struct trial *trial, enum trial_state state,
                                 const char *detail)
{
    trial->detail = arena_copy(doctor->arena, detail);
    return state;
}

static int judge(const struct result *result, const struct experiment *experiment, struct error *err)
{
    if (result->outcome == OUTCOME_SETUP_FAILED || result->outcome == OUTCOME_EXEC_FAILED) {
        *err = result->error;
        return -1;
    }
    if (result_status(result) != 0)
        return error_set(err, 0, "in a jail, `%s` gave status %d", experiment->script, result_status(result));
    bool logged = !experiment->refused_op;
    for (size_t i = 0; i < result->violations.count && !logged; i++)
        logged = strcmp(result->violations.items[i].op, experiment->refused_op) == 0;
    return logged ? 0 : error_set(err, 0, "in a jail, `%s` left no violation", experiment->script);
}

/* ENFORCEMENT may be NULL. */
static int perform(const struct doctor *doctor, const struct experiment *experiment,
                   struct enforcement *enforcement, struct error *err)
{
    struct policy policy = doctor->standard;
    policy.require = experiment->require;
    policy.syscalls.deny = experiment->denied_syscalls;
    policy.limits.wall_ms = PATIENCE_MS;
    policy.filesystem.temporary = (struct entry_list){&(struct entry){.text = "/**", .origin = "doctor"}, 1};
    struct result result;
    result_init(&result);
    result.policy = &policy;
    struct events events = {.fd = -1, .id = result.id};
    call_run(&result, &(struct call_request){.policy = &policy,
                                             .caller = &doctor->caller,
                                             .argv = (char *[]){"sh", "-c", (char *)experiment->script, NULL},
                                             .workdir = doctor->workdir,
                                             .events = &events});
    int status = judge(&result, experiment, err);
    if (enforcement)
        *enforcement = result.enforcement;
    result_free(&result);
    return status;
}

static enum trial_state try_install(struct doctor *doctor, struct trial *trial)
{
    char gateway[PATH_MAX];
    struct error err;
    if (helper_find(gateway, "tooljail-gateway", &err) < 0)
        return conclude(doctor, trial, TRIAL_FAILED, err.message);
    return conclude(doctor, trial, TRIAL_OK, gateway);
}

/* AppArmor lets the namespaces be made, and refuses what comes next. So the child must get as far as that. */
static int enter_namespaces(const struct caller *caller, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, errno, "pipe");
    AUTO_FD int reader = ends[0], writer = ends[1], pidfd = -1;
    pid_t child = namespaces_fork(NAMESPACES_AT_FORK, -1, &pidfd, err);
    if (child == 0)
        _exit(namespaces_settle(caller, err) < 0 || namespaces_copy_mounts(err) < 0
                  ? (fd_write_all(writer, err, sizeof *err), 1)
                  : 0);
    fd_close(&writer);
    int status;
    if (child < 0)
        return -1;
    if (waitpid(child, &status, 0) < 0)
        return error_set(err, errno, "waitpid");
    if (status != 0 && read(reader, err, sizeof *err) != sizeof *err)
        error_format(err, 0, "the first process in the namespaces was killed");
    return status == 0 ? 0 : -1;
}

static enum trial_state try_namespaces(struct doctor *doctor, struct trial *trial)
{
    struct error err, obstacle;
    if (enter_namespaces(&doctor->caller, &err) == 0)
        return conclude(doctor, trial, TRIAL_OK, "user, mount, PID, network, IPC, UTS and cgroup");
    if (namespaces_restricted_by_apparmor() &&
        doctor_apparmor_commands(&trial->commands, doctor->arena, &obstacle) < 0)
        error_append(&err, "%s", obstacle.message);
    return conclude(doctor, trial, TRIAL_FAILED, err.message);
}

static enum trial_state try_mounts(struct doctor *doctor, struct trial *trial)
{
    struct experiment own_root = {
        .script = "read pid rest </proc/self/stat && test $pid = 2 && test ! -w / && : >/tmp/file"};
    struct error err;
    if (perform(doctor, &own_root, NULL, &err) < 0)
        return conclude(doctor, trial, TRIAL_FAILED, err.message);
    return conclude(doctor, trial, TRIAL_OK, "a read-only root of its own, scratch space and a fresh /proc");
}

static enum trial_state try_landlock(struct doctor *doctor, struct trial *trial)
{
    struct error err;
    int abi = landlock_probe(&err);
    if (!abi)
        return conclude(doctor, trial, TRIAL_FAILED, err.message);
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

static enum trial_state try_seccomp(struct doctor *doctor, struct trial *trial)
{
    struct entry denied = {.text = "chdir", .origin = "doctor"};
    struct experiment refused_call = {.script = "! cd /", .denied_syscalls = {&denied, 1}};
    struct error err;
    if (perform(doctor, &refused_call, NULL, &err) < 0)
        return conclude(doctor, trial, TRIAL_FAILED, err.message);
    return conclude(doctor, trial, TRIAL_OK, "a denied system call fails");
}

static enum trial_state try_audit(struct doctor *doctor, struct trial *trial)
{
    struct experiment refused_write = {
        .script = "! true >/file", .require = REQUIRE_AUDIT, .refused_op = "write"};
    struct error err;
    if (perform(doctor, &refused_write, NULL, &err) == 0)
        return conclude(doctor, trial, TRIAL_OK, "a refused write is logged, with its path");
    error_prepend(&err, "the walls hold, but refused file calls are not logged");
    return conclude(doctor, trial, TRIAL_REDUCED, err.message);
}

static enum trial_state try_gateway(struct doctor *doctor, struct trial *trial)
{
    /* The default policy allows no name, so the gateway answers by itself and no packet leaves. */
    struct experiment refused_name = {.script = "getent hosts doctor.test; test $? = 2",
                                      .refused_op = "resolve"};
    struct error err;
    if (perform(doctor, &refused_name, NULL, &err) < 0)
        return conclude(doctor, trial, TRIAL_FAILED, err.message);
    return conclude(doctor, trial, TRIAL_OK, "it starts, and refuses a name that is not allowed");
}

static enum trial_state try_default(struct doctor *doctor, struct trial *trial)
{
    struct experiment plain = {.script = "test -w .", .require = doctor->standard.require};
    struct error err;
    doctor->diagnosis->usable = perform(doctor, &plain, &doctor->diagnosis->enforcement, &err) == 0;
    if (!doctor->diagnosis->usable)
        return conclude(doctor, trial, TRIAL_FAILED, err.message);
    return conclude(doctor, trial, TRIAL_OK, "the default policy runs");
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

static enum trial_state try_limits(struct doctor *doctor, struct trial *trial)
{
    struct limits own = doctor->standard.limits;
    own.cpu_ms = PATIENCE_MS;
    const char *why_not_default, *why_not_own;
    struct error err;
    /* In this order, since the second may move this process to a scope. */
    if (find_why_no_cgroup(&why_not_default, doctor, &doctor->standard.limits, &err) < 0 ||
        find_why_no_cgroup(&why_not_own, doctor, &own, &err) < 0)
        return conclude(doctor, trial, TRIAL_FAILED, err.message);

    bool had =
        perform(doctor, &(struct experiment){.script = ":", .require = REQUIRE_CGROUP}, NULL, &err) == 0;
    if (!why_not_default)
        return conclude(doctor, trial, had ? TRIAL_OK : TRIAL_FAILED, had ? "cgroup v2" : err.message);
    const char *rest = why_not_own;
    if (!why_not_own)
        rest = "a policy with limits of its own gets a cgroup from systemd";
    else if (!had)
        rest = arena_printf(doctor->arena, "a call is refused if %s", err.message);
    trial->detail = arena_printf(doctor->arena, "the watchdog, which samples and so can overshoot; %s", rest);
    return TRIAL_REDUCED;
}

static const struct {
    const char *name;
    enum trial_state (*run)(struct doctor *doctor, struct trial *trial);
    bool needs_jail, builds_jail;
} layers[] = {
    {"install", try_install, .builds_jail = true},
    {"namespaces", try_namespaces, .builds_jail = true},
    {"mounts", try_mounts, .needs_jail = true, .builds_jail = true},
    {"landlock", try_landlock, .needs_jail = false},
    {"seccomp", try_seccomp, .needs_jail = true},
    {"audit", try_audit, .needs_jail = true},
    {"gateway", try_gateway, .needs_jail = true},
    {"default", try_default, .needs_jail = true},
    {"limits", try_limits, .needs_jail = true}, /* last: after it, every call could find a cgroup */
};

static struct trial untried(const char *name)
{
    return (struct trial){.name = name, .state = TRIAL_SKIPPED, .detail = "there is no jail to try it in"};
}

/* Every jail takes all the steps of set-up, and a failure starts with its step's name, as in "seccomp: ". */
static void blame_step(struct diagnosis *diagnosis, struct trial *failed)
{
    for (size_t i = 0; i < diagnosis->trials.count; i++) {
        struct trial *owner = &diagnosis->trials.items[i];
        size_t length = strlen(owner->name);
        if (owner == failed || strncmp(failed->detail, owner->name, length) != 0 ||
            failed->detail[length] != ':')
            continue;
        *owner = (struct trial){.name = owner->name, .state = TRIAL_FAILED, .detail = failed->detail};
        *failed = untried(failed->name);
        return;
    }
}

static void try_layers(struct doctor *doctor)
{
    struct diagnosis *diagnosis = doctor->diagnosis;
    for (size_t i = 0; i < COUNT(layers); i++)
        LIST_ADD(doctor->arena, &diagnosis->trials, untried(layers[i].name));
    struct trial *obstacle = NULL;
    for (size_t i = 0; i < COUNT(layers); i++) {
        struct trial *trial = &diagnosis->trials.items[i];
        if (obstacle && layers[i].needs_jail)
            continue;
        trial->state = layers[i].run(doctor, trial);
        if (layers[i].builds_jail && trial->state != TRIAL_OK)
            obstacle = trial;
    }
    if (obstacle)
        blame_step(diagnosis, obstacle);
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
