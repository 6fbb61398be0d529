/* Starts a session's supervisor. */
#include "sandbox/session/start.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "sandbox/session/serve.h"

enum {
    FD_DIRECTORY = 3,
    FD_RECORD,
    FD_LISTENER,
    FD_LOG,
    FD_COUNT
};

/* A reader of the starter's output, as in $(...), waits for as long as any process has that pipe. */
static int keep_own_descriptors(struct session_config *config, struct session_claim *claim)
{
    struct process_fds fds = {FD_COUNT,
                              {-1, -1, -1, claim->directory, claim->record, claim->listener, config->log}};
    if (process_set_fds(&fds) < 0 || close_range(FD_DIRECTORY, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        return -1;
    claim->directory = FD_DIRECTORY;
    claim->record = FD_RECORD;
    claim->listener = FD_LISTENER;
    if (config->log < 0)
        close(FD_LOG);
    else
        config->log = FD_LOG;
    return 0;
}

static _Noreturn void become_supervisor(struct session_config config, struct session_claim claim,
                                        json_t *record)
{
    /* The starter may ignore these, as under nohup, or have a handler for them. */
    const int ending[] = {SIGTERM, SIGHUP, SIGINT};
    sigset_t blocked = SIGNAL_SET(SIGTERM, SIGHUP, SIGINT);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    for (size_t i = 0; i < COUNT(ending); i++)
        signal(ending[i], SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_NAME, "tooljail-sessn");
    if (setsid() < 0 || keep_own_descriptors(&config, &claim) < 0 ||
        (config.open_files && setrlimit(RLIMIT_NOFILE, config.open_files) < 0))
        _exit(STATUS_REFUSED);
    session_serve(&config, &claim, record);
    _exit(0);
}

/* Returns the supervisor's pid, or 0 if it is no child of ours. */
static pid_t fork_supervisor(const struct session_config *config, const struct session_claim *claim,
                             json_t *record)
{
    pid_t child = config->outlives_starter ? fork() : process_fork();
    if (child == 0 && config->outlives_starter) {
        pid_t supervisor = fork();
        if (supervisor != 0)
            _exit(supervisor < 0);
    }
    if (child == 0)
        become_supervisor(*config, *claim, record);
    if (child < 0 || !config->outlives_starter)
        return child;
    return process_wait(child) == 0 ? 0 : error_errno(EAGAIN);
}

static json_t *new_record(const struct session_config *config)
{
    const struct call_request *request = config->request;
    char time[TIMESTAMP_SIZE];
    return json_pack("{ss ss sn so so ss sb sI}", "name", config->name, "id", config->id, "pid", "workdir",
                     text_json(request->workdir ? request->workdir : request->caller->cwd), "policy",
                     text_json(request->policy->name), "started", clock_format(time, clock_unix_ms()),
                     "has_options", config->has_options, "memory", (json_int_t)config->memory);
}

int session_start(struct session_started *out, const struct session_config *config, struct error *err)
{
    const char *state = config->request->caller->state;
    struct session_claim claim;
    if (session_claim(&claim, state, config->name, err) < 0)
        return -1;
    AUTO_JSON json_t *record = new_record(config);
    AUTO_FD int connection = session_connect(state, config->name, err);
    pid_t pid = -1;
    if (connection >= 0 && session_claim_write(&claim, record, err) == 0 &&
        (pid = fork_supervisor(config, &claim, record)) < 0)
        error_format(err, errno, "start the session's supervisor");
    if (pid < 0) {
        session_claim_give_back(&claim, config->name);
        return -1;
    }
    *out = (struct session_started){pid, fd_take(&connection), json_incref(claim.previous)};
    session_claim_close(&claim);
    return 0;
}
