/* tooljail serve: from the operator's options to a service that is ready to run. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/helper.h"
#include "lib/base/path.h"
#include "lib/cmdline/cli.h"
#include "lib/cmdline/options.h"
#include "lib/policy/quantity.h"
#include "programs/service/commands.h"
#include "programs/service/service.h"
#include "sandbox/limits/cleaner.h"
#include "sandbox/limits/subtree.h"
#include "sandbox/plan/host.h"

struct serve_options {
    const char *runner;
    const char *socket, *root, *policies, *state, *cgroup, *jobs, *queue, *patience, *keep_for, *keep_size,
        *keep_output, *sessions, *background;
    struct string_list uids, hidden, protected;
    bool allow_approve, delegated, until_stdin_closes;
};
#define OPTIONS_STRUCT struct serve_options

/* clang-format off */
static const struct option_row rows[] = {
    {"--socket", 0, "PATH", FIELD(OPTION_TEXT, socket), "listen there"},
    {"--root", 0, "DIR", FIELD(OPTION_TEXT, root), "every workdir is at or beneath this one"},
    {"--policies", 0, "DIR", FIELD(OPTION_TEXT, policies), "offer only the policies there (default: the shipped ones but fetch)"},
    {"--state", 0, "DIR", FIELD(OPTION_TEXT, state), "keep the record there (default: $XDG_STATE_HOME/tooljail)"},
    {"--hide", 0, "PATH", FIELD(OPTION_LIST, hidden), "no jail sees this, whatever its policy; repeat for more"},
    {"--protect", 0, "PATH", FIELD(OPTION_LIST, protected), "no jail changes this, whatever its policy; repeat for more"},
    {"--jobs", 0, "N", FIELD(OPTION_TEXT, jobs), "run so many calls at once (default: two a processor)"},
    {"--queue", 0, "N", FIELD(OPTION_TEXT, queue), "hold so many more (default: 1024)"},
    {"--sessions", 0, "N", FIELD(OPTION_TEXT, sessions), "keep so many sessions at most (default: 1024)"},
    {"--background", 0, "N", FIELD(OPTION_TEXT, background), "let so many calls run on in the background (default: 1024)"},
    {"--allow-uid", 0, "UID", FIELD(OPTION_LIST, uids), "also serve this user; repeat for more"},
    {"--allow-approve", 0, NULL, FIELD(OPTION_SWITCH, allow_approve), "let clients give a person's yes"},
    {"--cgroup", 0, "DIR", FIELD(OPTION_TEXT, cgroup), "make each call's cgroup beneath this one"},
    {"--delegated", 0, NULL, FIELD(OPTION_SWITCH, delegated), "this systemd unit has Delegate=yes"},
    {"--until-stdin-closes", 0, NULL, FIELD(OPTION_SWITCH, until_stdin_closes), "cancel all calls and exit when stdin, a pipe, is closed"},
    {"--patience", 0, "DURATION", FIELD(OPTION_TEXT, patience), "drop a client that reads nothing for so long (default: 1m)"},
    {"--keep-for", 0, "DURATION", FIELD(OPTION_TEXT, keep_for), "forget calls that are older (default: 720h)"},
    {"--keep-size", 0, "SIZE", FIELD(OPTION_TEXT, keep_size), "forget the oldest calls past this size (default: 1GiB)"},
    {"--keep-output", 0, "SIZE", FIELD(OPTION_TEXT, keep_output), "keep so much output beyond that in results (default: 1GiB)"},
    HELP_ROW,
};
/* clang-format on */

static const struct command_syntax syntax = {
    "tooljail", "serve --socket PATH --root DIR [OPTIONS]",
    "Runs the calls that come over a Unix socket. See tooljail-protocol(7).", rows};

static int read_numbers(struct service *service, const struct serve_options *settings, struct error *err)
{
    uint64_t jobs = 2 * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN), queue = 0, sessions = 0, background = 0;
    const struct {
        const char *flag, *text;
        int (*parse)(uint64_t *, const char *, struct error *);
        uint64_t *value;
    } numbers[] = {
        {"--jobs", settings->jobs, quantity_parse_count, &jobs},
        {"--queue", settings->queue, quantity_parse_count, &queue},
        {"--sessions", settings->sessions, quantity_parse_count, &sessions},
        {"--background", settings->background, quantity_parse_count, &background},
        {"--patience", settings->patience, quantity_parse_duration, &service->client_timeout_ms},
        {"--keep-for", settings->keep_for, quantity_parse_duration, &service->keep.age_ms},
        {"--keep-size", settings->keep_size, quantity_parse_size, &service->keep.bytes},
        {"--keep-output", settings->keep_output, quantity_parse_size, &service->keep.output_bytes},
    };
    for (size_t i = 0; i < COUNT(numbers); i++) {
        if (numbers[i].text && numbers[i].parse(numbers[i].value, numbers[i].text, err) < 0)
            return error_context(err, "%s", numbers[i].flag);
        if (*numbers[i].value == 0 && numbers[i].value != &queue)
            return error_set(err, 0, "%s must be more than 0", numbers[i].flag);
    }
    service->queue.running_max = jobs;
    service->queue.waiting_max = queue;
    service->queue.background_max = background;
    service->sessions.max = sessions;
    return 0;
}

/* A call in the background takes up to seven descriptors, and the usual limit is 1024. */
static int raise_open_files(struct rlimit *given, struct error *err)
{
    if (getrlimit(RLIMIT_NOFILE, given) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){given->rlim_max, given->rlim_max}) < 0)
        return error_set(err, errno, "raise the limit on open files");
    return 0;
}

static int read_uids(struct service *service, struct arena *arena, const struct string_list *given,
                     struct error *err)
{
    LIST_ADD(arena, &service->uids, geteuid());
    for (size_t i = 0; i < given->count; i++) {
        const char *text = given->items[i];
        unsigned long long uid = strtoull(text, NULL, 10);
        if (text[strspn(text, "0123456789")] || uid >= (uid_t)-1)
            return error_set(err, 0, "--allow-uid: '%s' is not a user's number; see id -u", text);
        LIST_ADD(arena, &service->uids, (uid_t)uid);
    }
    return 0;
}

/* HOST treats the root as writable by jails, so a symbolic link beneath it is not trusted. */
static int find_trusted(const char **out, const struct host *host, const char *path, struct error *err)
{
    struct host_path found;
    if (host_find_directory(&found, host, path, err) < 0)
        return -1;
    *out = found.path;
    return host_check_links(host, &found, true, err);
}

/*
 * `tooljail run` trusts the default state directory, even when the service keeps its state elsewhere. Only an
 * existing path can be masked, so it is created; if the service cannot do that, neither can its jails.
 */
static void hide_default_state(struct service_config *config, const struct host *host)
{
    struct host_path usual = host_locate(host, config->caller.state);
    struct error ignored;
    if (usual.error == ENOENT && host_check_links(host, &usual, true, &ignored) == 0)
        host_make_directories(usual.path, &ignored);
    LIST_ADD(host->arena, &config->hidden, config->caller.state);
}

static int resolve_paths(struct service *service, const struct host *host,
                         const struct serve_options *settings, struct error *err)
{
    struct service_config *config = &service->config;
    struct caller *caller = &config->caller;
    struct arena *arena = host->arena;
    if (find_trusted(&config->root, host, host->writable.items[0], err) < 0)
        return error_context(err, "--root");
    if (strcmp(config->root, "/") == 0)
        return error_set(err, 0, "--root cannot be /; name the directory that holds the workdirs");
    if (settings->policies) {
        if (find_trusted(&service->policies_dir, host, path_join(arena, caller->cwd, settings->policies),
                         err) < 0)
            return error_context(err, "--policies");
        LIST_ADD(arena, &config->hidden, service->policies_dir);
    }
    for (size_t i = 0; i < settings->hidden.count; i++)
        LIST_ADD(arena, &config->hidden,
                 host_locate(host, path_join(arena, caller->cwd, settings->hidden.items[i])).path);
    /* Links are left in, so that each call pins them too. */
    for (size_t i = 0; i < settings->protected.count; i++)
        LIST_ADD(arena, &config->protected, path_join(arena, caller->cwd, settings->protected.items[i]));
    if (settings->state)
        hide_default_state(config, host);
    struct host_path state =
        host_locate(host, settings->state ? path_join(arena, caller->cwd, settings->state) : caller->state);
    if (host_check_links(host, &state, true, err) < 0 || host_make_directories(state.path, err) < 0 ||
        find_trusted(&caller->state, host, state.path, err) < 0)
        return error_context(err, "--state");
    if (path_within(config->root, caller->state) ||
        (service->policies_dir && path_within(config->root, service->policies_dir)))
        return error_set(
            err, 0, "--root cannot be within --state or --policies, which no jail may see; move one of them");
    return 0;
}

static int configure(struct service *service, struct arena *arena, const struct serve_options *settings,
                     struct error *err)
{
    struct service_config *config = &service->config;
    struct host host;
    if (!settings->root)
        return error_set(err, 0, "serve needs --root DIR; see tooljail serve --help");
    if (caller_identify(&config->caller, arena, err) < 0 ||
        host_open(&host, arena, &config->caller, settings->root, NULL, err) < 0)
        return -1;
    int status = resolve_paths(service, &host, settings, err);
    fd_close(&host.root);
    if (status < 0)
        return -1;
    config->cgroup_dir = settings->cgroup;
    config->runner = settings->runner;
    char differ[PATH_MAX], file_tool[PATH_MAX];
    if (helper_find(differ, "tooljail-diff", err) < 0 || helper_find(file_tool, "tooljail-file", err) < 0)
        return -1;
    config->differ = arena_copy(arena, differ);
    config->file_tool = arena_copy(arena, file_tool);
    char mcp[PATH_MAX];
    config->mcp = helper_find(mcp, "tooljail-mcp", err) == 0 ? arena_copy(arena, mcp) : NULL;
    return catalog_load(&config->catalog, service->policies_dir, &config->caller, err);
}

/* In a delegated unit this moves the service into a leaf, which it can do only while it is alone there. */
static int find_cgroup(struct service *service, struct error *err)
{
    const char *given = service->config.cgroup_dir;
    const struct limits limits = {.millicpus = UNLIMITED};
    AUTO_FD int subtree = -1;
    if (given)
        subtree = subtree_open_given(given, &limits, err);
    else
        subtree = subtree_open_own(&limits, err);
    service->has_cgroup = subtree >= 0;
    if (subtree < 0)
        return given ? error_context(err, "--cgroup") : 0;
    service->cleaner = cleaner_start(subtree, err);
    return service->cleaner < 0 ? -1 : 0;
}

static int serve(struct service *service, struct arena *arena, const struct serve_options *settings,
                 struct error *err)
{
    struct service_config *config = &service->config;
    struct stat input;
    if (settings->until_stdin_closes &&
        (fstat(STDIN_FILENO, &input) < 0 || !(S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode))))
        return error_set(err, 0, "--until-stdin-closes needs a pipe or a socket as stdin");
    service->until_stdin_closes = settings->until_stdin_closes;
    service_block_signals();
    if (settings->delegated)
        subtree_mark_own_unit();
    if (raise_open_files(&config->open_files, err) < 0 || read_numbers(service, settings, err) < 0 ||
        read_uids(service, arena, &settings->uids, err) < 0 || configure(service, arena, settings, err) < 0 ||
        find_cgroup(service, err) < 0 ||
        call_store_open(&service->call_store, config->caller.state, err) < 0 ||
        call_store_migrate(&service->call_store, config->caller.state, err) < 0)
        return -1;
    const char *path = settings->socket ? path_join(arena, config->caller.cwd, settings->socket) : NULL;
    if (listener_open(&service->listener, arena, path, settings->uids.count > 0, err) < 0)
        return -1;
    char real[PATH_MAX];
    if (!realpath(service->listener.path, real))
        return error_set(err, errno, "find the socket %s", service->listener.path);
    LIST_ADD(arena, &config->hidden, arena_copy(arena, real));
    service->allow_approve = settings->allow_approve;
    return service_run(service, err);
}

int service_command_serve(const char *runner, char **argv)
{
    AUTO_ARENA struct arena arena = {0};
    struct serve_options settings = {.runner = runner,
                                     .queue = "1024",
                                     .sessions = "1024",
                                     .background = "1024",
                                     .patience = "1m",
                                     .keep_for = "720h",
                                     .keep_size = "1GiB",
                                     .keep_output = "1GiB"};
    struct error err;
    int status = options_parse(&settings, &syntax, argv, NULL, &arena, &err);
    struct service service = {.log = cli_print, .listener.fd = -1, .call_store.lock = -1};
    if (status == 0)
        status = serve(&service, &arena, &settings, &err);
    cleaner_stop(service.cleaner);
    listener_close(&service.listener);
    call_store_close(&service.call_store);
    catalog_free(&service.config.catalog);
    return status < 0 ? cli_fail(&err) : 0;
}
