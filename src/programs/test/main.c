/* tooljail-test, which `tooljail test` executes. See tooljail-test(5). */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "lib/base/fd.h"
#include "lib/base/helper.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/cmdline/cli.h"
#include "lib/cmdline/options.h"
#include "lib/policy/quantity.h"
#include "lib/result/status.h"
#include "programs/test/load.h"
#include "programs/test/openings.h"
#include "programs/test/pool.h"
#include "programs/test/test_policy.h"
#include "sandbox/jail/landlock.h"
#include "sandbox/limits/subtree.h"
#include "sandbox/plan/host.h"

enum {
    MAX_REPEAT = 100000,
    JOBS_A_PROCESSOR = 3 /* a case mostly waits: for the kernel to take namespaces down, or for a limit */
};

struct test_options {
    struct string_list suites, policies, filters;
    struct report_options report;
    const char *jobs, *repeat, *cgroup;
    bool in_session;
};
#define OPTIONS_STRUCT struct test_options

/* clang-format off */
static const struct option_row rows[] = {
    {"--policy", 'p', "NAME|FILE", FIELD(OPTION_LIST, policies), "the policy beneath each case's own; repeat to combine"},
    {"--filter", 0, "TEXT", FIELD(OPTION_LIST, filters), "only cases whose 'suite: name: input' holds TEXT"},
    {"--jobs", 'j', "N", FIELD(OPTION_TEXT, jobs), "run so many cases at once"},
    {"--repeat", 0, "N", FIELD(OPTION_TEXT, repeat), "run each case so often, and give its pass rate"},
    {"--session", 0, NULL, FIELD(OPTION_SWITCH, in_session), "run each case as a later call of a session"},
    {"--tap", 0, NULL, FIELD(OPTION_SWITCH, report.tap), "print TAP"},
    {"--json", 0, NULL, FIELD(OPTION_SWITCH, report.json), "print one JSON document"},
    {"--junit", 0, "FILE", FIELD(OPTION_TEXT, report.junit), "also write JUnit XML there"},
    {"--baseline", 0, "FILE", FIELD(OPTION_TEXT, report.baseline), "compare with what --json printed earlier"},
    {"--cgroup", 0, "DIR", FIELD(OPTION_TEXT, cgroup), "make each call's cgroup beneath this one"},
    HELP_ROW,
};
/* clang-format on */

static const struct command_syntax syntax = {
    "tooljail", "test [OPTIONS] [SUITE...]",
    "Runs each case in a fresh jail, among canaries. With no SUITE, runs the shipped ones.\n"
    "The format of suites is in tooljail-test(5).",
    rows};

/* Options may follow the suites, as in `tooljail test tools.yaml --junit out.xml`. */
static int read_arguments(struct test_options *settings, char **words, struct arena *arena, struct error *err)
{
    /* Each round skips its first word: the command's name, and then a suite. */
    for (;;) {
        int status = options_parse(settings, &syntax, words, &words, arena, err);
        if (status != 0)
            return status;
        if (!*words)
            break;
        LIST_ADD(arena, &settings->suites, *words);
    }
    return settings->report.json && settings->report.tap ? error_set(err, 0, "give --json or --tap, not both")
                                                         : 0;
}

static int read_count(uint64_t *count, const char *flag, const char *text, unsigned most, struct error *err)
{
    if (text && (quantity_parse_count(count, text, err) < 0 || *count < 1 || *count > most))
        return error_set(err, 0, "%s takes a number from 1 to %u", flag, most);
    return 0;
}

static int filter_cases(struct case_list *cases, const struct string_list *filters, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    size_t kept = 0;
    for (size_t i = 0; i < cases->count; i++) {
        const struct test_case *test = &cases->items[i];
        const char *title =
            arena_printf(&arena, "%s: %s: %s", test->suite, test->name, test->input ? test->input : "");
        bool wanted = filters->count == 0;
        for (size_t j = 0; j < filters->count; j++)
            wanted = wanted || strcasestr(title, filters->items[j]);
        if (wanted)
            cases->items[kept++] = *test;
    }
    cases->count = kept;
    if (kept)
        return 0;
    return error_set(
        err, 0,
        "no case matches --filter, and no cases is not a pass; it is looked for in 'suite: name: input'");
}

/* A call on a test host cannot reach systemd, so this process gets the cgroup, and sets *PATH to it. */
static int find_cgroup(const char **path, const struct case_list *cases, struct arena *arena,
                       struct error *err)
{
    struct limits limits = {.millicpus = UNLIMITED};
    bool required = false, wanted = false;
    for (size_t i = 0; i < cases->count; i++) {
        const struct test_policy *policy = cases->items[i].policy;
        required = required || policy->needs_cgroup;
        wanted = wanted || policy->wants_cgroup;
        if (policy->limits_cpus)
            limits.millicpus = 1000; /* Any number asks for the controller. */
    }
    AUTO_FD int subtree = subtree_open_own(&(struct limits){.millicpus = UNLIMITED}, err);
    if (subtree >= 0 || !(required || wanted))
        return 0;
    if (required)
        subtree = subtree_open_scope(&limits, false, err);
    else
        subtree = subtree_try_scope(&limits, false, err);
    if (subtree < 0 && required)
        return error_context(err, "a policy requires a cgroup (see tooljail doctor)");
    if (subtree < 0)
        return 0;
    char real[PATH_MAX];
    if (!realpath(arena_printf(arena, "/proc/self/fd/%d", subtree), real))
        return error_set(err, errno, "find the scope's cgroup");
    *path = arena_copy(arena, real);
    return 0;
}

static int prepare(struct run_config *out, const struct test_options *settings, const struct caller *caller,
                   struct arena *arena, struct error *err)
{
    char probe[PATH_MAX];
    AUTO_JSON json_t *seen = NULL;
    out->host_root = caller->host_root;
    out->landlock_abi = landlock_probe(err);
    if (helper_find(probe, "tooljail-probe", err) < 0)
        return -1;
    out->probe = arena_copy(arena, probe);
    out->state = caller->state;
    out->cgroup = settings->cgroup ? path_join(arena, caller->cwd, settings->cgroup) : NULL;
    return case_run_once(&seen, out, NULL, NULL, err) < 0 ? error_context(err, "no case can run here") : 0;
}

/* An earlier call in this directory may have left a link under the report's name. */
static int check_junit(const char *given, const struct caller *caller, struct arena *arena, struct error *err)
{
    struct host host;
    if (host_open(&host, arena, caller, NULL, NULL, err) < 0)
        return -1;
    const char *path = path_join(arena, caller->cwd, given);
    struct host_path found = host_locate(&host, path);
    int status = host_check_links(&host, &found, true, err);
    if (status == 0 && !found.error && host_writable_above(&host, found.path)) {
        AUTO_FD int fd = host_open_file(&host, path, O_WRONLY, err);
        status = fd < 0 ? -1 : 0;
    }
    fd_close(&host.root);
    return status < 0 ? error_context(err, "--junit") : 0;
}

static int test(bool *passed, struct test_options *settings, const char *runner, struct arena *arena,
                struct error *err)
{
    struct run_config config = {.runner = runner, .repeat = 1, .in_session = settings->in_session};
    uint64_t jobs = JOBS_A_PROCESSOR * (uint64_t)get_nprocs();
    struct caller caller;
    struct case_list cases = {0};
    if (read_count(&jobs, "--jobs", settings->jobs, POOL_MAX_JOBS, err) < 0 ||
        read_count(&config.repeat, "--repeat", settings->repeat, MAX_REPEAT, err) < 0 ||
        caller_identify(&caller, arena, err) < 0 ||
        (settings->report.junit && check_junit(settings->report.junit, &caller, arena, err) < 0) ||
        test_policy_keep_pipes(&settings->policies, err) < 0 ||
        suites_load(&cases, arena, &settings->suites, &settings->policies, &caller, err) < 0 ||
        filter_cases(&cases, &settings->filters, err) < 0 ||
        (!settings->cgroup && find_cgroup(&settings->cgroup, &cases, arena, err) < 0) ||
        prepare(&config, settings, &caller, arena, err) < 0)
        return -1;
    for (size_t i = 0; i < settings->policies.count; i++)
        settings->report.policy = arena_printf(arena, "%s%s%s", i ? settings->report.policy : "",
                                               i ? "+" : "", settings->policies.items[i]);
    AUTO_JSON json_t *openings = NULL;
    struct policy_request chosen = {.names = settings->policies, .home = caller.real_home, .cwd = caller.cwd};
    test_policy_rewind_pipes(&settings->policies);
    if (openings_find(&openings, &chosen, err) < 0)
        return -1;
    settings->report.openings = openings;
    settings->report.planned = cases.count;
    struct test_report *report;
    if (report_open(&report, &settings->report, err) < 0)
        return -1;
    if (pool_run(report, &cases, &config, jobs < POOL_MAX_JOBS ? jobs : POOL_MAX_JOBS, err) < 0)
        exit(cli_fail(err)); /* A summary of half a run could pass for the whole. */
    return report_close(report, passed, err);
}

/* ARGV[0] is the path of tooljail itself, and the command's name follows. */
int main(int argc, char **argv)
{
    if (argc < 2 || argv[0][0] != '/' || strcmp(argv[1], "test") != 0) {
        cli_print("this program is started by tooljail test");
        return STATUS_REFUSED;
    }
    AUTO_ARENA struct arena arena = {0};
    struct test_options settings = {0};
    struct error err;
    bool passed = false;
    int parsed = read_arguments(&settings, argv + 1, &arena, &err);
    if (parsed != 0)
        return parsed < 0 ? cli_fail(&err) : 0;
    return test(&passed, &settings, argv[0], &arena, &err) < 0 ? cli_fail(&err) : !passed;
}
