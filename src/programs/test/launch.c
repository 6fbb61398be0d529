/* Starts a case's command on its test host, and reads its result. */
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
static char **environment(struct arena *arena, const struct test_policy *policy, const struct leaks *leaks)
{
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
        if (!passes(&taken, name) && passes(&policy->pass, name))
            LIST_ADD(arena, &list, *variable);
    }
    LIST_ADD(arena, &list, NULL);
    return (char **)list.items;
}

static char **command(struct arena *arena, const struct run_config *config, const struct test_case *test,
                      bool jailed)
{
    const char *options[][2] = {{config->runner, "run"},      {"--quiet", "--approve"},
                                {"--result", RESULT},         {"-p", POLICY},
                                {"--cgroup", config->cgroup}, {"--replay", test->replay}};
    struct string_list words = {0};
    for (size_t i = 0; jailed && i < COUNT(options); i++)
        for (size_t j = 0; options[i][1] && j < 2; j++)
            LIST_ADD(arena, &words, options[i][j]);
    if (jailed)
        LIST_ADD(arena, &words, "--");
    LIST_ADD(arena, &words, test->argv.items[0]);
    for (size_t i = 1; i < test->argv.count; i++)
        LIST_ADD(arena, &words, test->argv.items[i]);
    LIST_ADD(arena, &words, NULL);
    return (char **)words.items;
}

static _Noreturn void exec_command(char **words, char **variables, const struct canary_host *host,
                                   const struct output outputs[2], bool jailed)
{
    if (dup2(open(INPUT, O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0 ||
        dup2(outputs[0].writer, STDOUT_FILENO) < 0 || dup2(outputs[1].writer, STDERR_FILENO) < 0)
        _exit(126);
    signal(SIGPIPE, SIG_DFL);
    environ = variables;
    if (canary_host_pass_fds(host) == 0 && (jailed || test_host_drop_capabilities() == 0))
        execvp(words[0], words);
    perror(words[0]);
    _exit(127);
}

pid_t launch_start(const struct run_config *config, const struct test_case *test,
                   const struct test_policy *policy, const struct canary_host *host,
                   const struct output outputs[2], const struct leaks *leaks, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    if (test_host_make(INPUT, test->input_stream.data, test->input_stream.length, 0600, err) < 0 ||
        (policy && test_host_make(POLICY, policy->text, strlen(policy->text), 0600, err) < 0))
        return -1;
    pid_t pid = fork();
    if (pid == 0)
        exec_command(command(&arena, config, test, policy),
                     environment(&arena, policy ? policy : test->policy, leaks), host, outputs, policy);
    return pid < 0 ? error_set(err, errno, "fork") : pid;
}

int launch_result(json_t **out, int status, const struct output outputs[2], struct error *err)
{
    const struct output *errors = &outputs[1];
    if (!errors->jailed) {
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
