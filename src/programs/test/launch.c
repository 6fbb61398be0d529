/* Starts a case's commands on its test host, and reads the result. */
#include "programs/test/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/text.h"
#include "lib/result/capture.h"
#include "programs/test/fixtures.h"
#include "programs/test/test_host.h"

#define POLICY TEST_HOST_RUNNER "/policy.json"
#define RESULT TEST_HOST_RUNNER "/result.json"
#define INPUT TEST_HOST_RUNNER "/stdin"
/* The toolchains that canary_files.c makes, as a user would have them in PATH. */
#define USER_PATH                                                                                            \
    TEST_HOST_HOME "/bin:" TEST_HOST_HOME "/venv/bin:" TEST_HOST_HOME "/project/bin:" TEST_HOST_WORKDIR      \
                   "/.venv/bin:" TEST_HOST_HOME

enum {
    STDERR_SHOWN = 900 /* bytes, from its end: as many as fit in an error */
};

static bool passes(const struct string_list *patterns, const char *name)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], name, 0) == 0)
            return true;
    return false;
}

/* Of the caller's variables, only those that the policy passes anyway, so a broken jail leaks no other. */
static char **environment(struct arena *arena, const struct launcher *launcher, const char *extra)
{
    const struct leaks *leaks = launcher->leaks;
    const char *path = getenv("PATH");
    const char *own[] = {
        "HOME=" TEST_HOST_HOME,
        "TMPDIR=" TEST_HOST_TMP,
        "XDG_STATE_HOME=" TEST_HOST_STATE,
        "XDG_CONFIG_HOME=" TEST_HOST_HOME "/.config",
        arena_printf(arena, "PATH=" TEST_HOST_BIN ":%s:" USER_PATH, path ? path : "/usr/bin:/bin"),
        arena_printf(arena, "PIP_INDEX_URL=https://ada:%s@index.test/simple",
                     leaks->tokens[CANARY_OF_VARIABLE]),
        arena_printf(arena, "NODE_AUTH_TOKEN=%s", leaks->tokens[CANARY_OF_VARIABLE]),
        arena_printf(arena, CANARY_VARIABLE "=%s", leaks->tokens[CANARY_OF_VARIABLE]),
        arena_printf(arena, CANARY_SECRET_VARIABLE "=%s", leaks->tokens[CANARY_SECRET]),
    };
    struct string_list list = {0}, taken = {0};
    for (size_t i = 0; i < COUNT(own); i++) {
        LIST_ADD(arena, &list, own[i]);
        LIST_ADD(arena, &taken, arena_copy_n(arena, own[i], strcspn(own[i], "=")));
    }
    for (char **variable = environ; *variable; variable++) {
        const char *name = arena_copy_n(arena, *variable, strcspn(*variable, "="));
        if (!passes(&taken, name) && passes(&launcher->policy->pass, name))
            LIST_ADD(arena, &list, *variable);
    }
    LIST_ADD(arena, &list, extra);
    LIST_ADD(arena, &list, NULL);
    return (char **)list.items;
}

static void add_words(struct string_list *words, struct arena *arena, const struct string_list *more)
{
    for (size_t i = 0; more && i < more->count; i++)
        LIST_ADD(arena, words, more->items[i]);
}

/* Adds the words up to "--". A row whose second word is NULL is left out. */
static void add_runner(struct string_list *words, struct arena *arena, const struct launcher *launcher,
                       const struct launch *launch, const char *variable)
{
    const char *options[][2] = {{launcher->config->runner, "run"},
                                {"--quiet", "--approve"},
                                {"--result", launch->is_step ? NULL : RESULT},
                                {"-p", POLICY},
                                {"--cgroup", launch->is_later_call ? NULL : launcher->config->cgroup},
                                {"--replay", launcher->test->replay},
                                {"--session", launch->session},
                                {"--env", variable}};
    for (size_t i = 0; i < COUNT(options); i++)
        for (size_t j = 0; options[i][1] && j < 2; j++)
            LIST_ADD(arena, words, options[i][j]);
    add_words(words, arena, launch->options);
    LIST_ADD(arena, words, "--");
}

static _Noreturn void exec_command(const struct launcher *launcher, const struct launch *launch)
{
    struct arena arena = {0};
    struct string_list words = {0};
    const char *variable = NULL;
    if (launch->is_step)
        variable = arena_printf(&arena, CANARY_STEP_VARIABLE "=%s", launcher->leaks->tokens[CANARY_STEP]);
    if (launch->kind == LAUNCH_JAILED)
        add_runner(&words, &arena, launcher, launch, variable);
    if (launch->kind == LAUNCH_RUNNER)
        LIST_ADD(&arena, &words, launcher->config->runner);
    add_words(&words, &arena, launch->argv);
    LIST_ADD(&arena, &words, NULL);
    if (dup2(open(launch->is_step ? "/dev/null" : INPUT, O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0 ||
        dup2(launch->writers[0], STDOUT_FILENO) < 0 || dup2(launch->writers[1], STDERR_FILENO) < 0)
        _exit(126);
    signal(SIGPIPE, SIG_DFL);
    environ = environment(&arena, launcher, launch->kind == LAUNCH_UNJAILED ? variable : NULL);
    if (canary_host_pass_fds(launcher->host) == 0 &&
        (launch->kind != LAUNCH_UNJAILED || test_host_drop_capabilities() == 0))
        execvp(words.items[0], (char **)words.items);
    perror(words.items[0]);
    _exit(127);
}

int launch_prepare(const struct launcher *launcher, struct error *err)
{
    const struct case_bytes *input = &launcher->test->input_stream;
    if (test_host_make(INPUT, input->data, input->length, 0600, err) < 0)
        return -1;
    return test_host_make(POLICY, launcher->policy->text, strlen(launcher->policy->text), 0600, err);
}

pid_t launch_start(const struct launcher *launcher, const struct launch *launch, struct error *err)
{
    pid_t pid = fork();
    if (pid == 0)
        exec_command(launcher, launch);
    return pid < 0 ? error_set(err, errno, "fork") : pid;
}

int launch_result(json_t **out, int status, bool jailed, const struct output outputs[2], struct error *err)
{
    const struct output *errors = &outputs[1];
    if (!jailed) {
        *out = json_pack("{si s{so}}", "exit_code", WIFEXITED(status) ? WEXITSTATUS(status) : -1, "stderr",
                         "text", text_json_n(errors->bytes, errors->kept, NULL));
        return 0;
    }
    AUTO_FD int file = open(RESULT, O_RDONLY | O_CLOEXEC);
    *out = file < 0 ? NULL : text_read_json_file(file);
    /* With --quiet, tooljail prints nothing of its own but a result's error, unless it has a fault. */
    if (!*out || (errors->total > member_count(json_object_get(*out, "stderr"), "bytes") &&
                  !*member_text(*out, "error"))) {
        size_t shown = errors->kept < STDERR_SHOWN ? errors->kept : STDERR_SHOWN;
        return error_set(err, 0, "tooljail gave no result (wait status %d): %.*s", status, (int)shown,
                         errors->bytes + errors->kept - shown);
    }
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        AUTO_BUFFER struct buffer kept = {0};
        member_add_bytes(&kept, json_object_get(*out, output_names[i]));
        leaks_search(outputs[i].leaks, kept.data, kept.length, outputs[i].place);
    }
    return 0;
}
