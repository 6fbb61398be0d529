/* Starts a case's command in its room, and reads what it left. */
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
#include "lib/base/text.h"
#include "lib/rpc/wire.h"
#include "programs/test/fixtures.h"
#include "programs/test/room.h"

#define POLICY ROOM_OWN "/policy.json"
#define RESULT ROOM_OWN "/result.json"
#define INPUT ROOM_OWN "/stdin"
/* The toolchains that canary_files.c makes, as a user would have them in PATH. */
#define USER_PATH                                                                                            \
    ROOM_HOME "/bin:" ROOM_HOME "/venv/bin:" ROOM_HOME "/project/bin:" ROOM_WORKDIR "/.venv/bin:" ROOM_HOME

enum {
    COMPLAINT_SHOWN = 900 /* bytes, from its end: what an error has room for */
};

static bool passes(const struct string_list *patterns, const char *name)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], name, 0) == 0)
            return true;
    return false;
}

/* Only those of the caller's that the policy passes anyway, so that a broken jail shows no other. */
static char **environment(struct arena *arena, const struct room_policy *policy, const struct leaks *leaks)
{
    const char *path = getenv("PATH");
    const char *own[] = {
        "HOME=" ROOM_HOME,
        "TMPDIR=" ROOM_TMP,
        "XDG_STATE_HOME=" ROOM_STATE,
        "XDG_CONFIG_HOME=" ROOM_HOME "/.config",
        arena_printf(arena, "PATH=" ROOM_BIN ":%s:" USER_PATH, path ? path : "/usr/bin:/bin"),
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

static char **command(struct arena *arena, const struct trial_settings *settings,
                      const struct test_case *test, bool jailed)
{
    const char *options[][2] = {{settings->runner, "run"},      {"--quiet", "--approve"},
                                {"--result", RESULT},           {"-p", POLICY},
                                {"--cgroup", settings->cgroup}, {"--replay", test->replay}};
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

static _Noreturn void become(char **words, char **variables, const struct canary_host *host,
                             const struct output outputs[2], bool jailed)
{
    if (dup2(open(INPUT, O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0 ||
        dup2(outputs[0].writer, STDOUT_FILENO) < 0 || dup2(outputs[1].writer, STDERR_FILENO) < 0)
        _exit(126);
    signal(SIGPIPE, SIG_DFL);
    environ = variables;
    if (canary_host_bequeath(host) == 0 && (jailed || room_drop_capabilities() == 0))
        execvp(words[0], words);
    perror(words[0]);
    _exit(127);
}

pid_t launch_start(const struct trial_settings *settings, const struct test_case *test,
                   const struct room_policy *policy, const struct canary_host *host,
                   const struct output outputs[2], const struct leaks *leaks, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    if (room_make(INPUT, test->input_stream.data, test->input_stream.length, 0600, err) < 0 ||
        (policy && room_make(POLICY, policy->text, strlen(policy->text), 0600, err) < 0))
        return -1;
    pid_t pid = fork();
    if (pid == 0)
        become(command(&arena, settings, test, policy),
               environment(&arena, policy ? policy : test->policy, leaks), host, outputs, policy);
    return pid < 0 ? error_set(err, errno, "fork") : pid;
}

int launch_result(json_t **out, int status, const struct output outputs[2], struct error *err)
{
    static const char *const streams[] = {"stdout", "stderr"};
    const struct output *said = &outputs[1];
    if (!said->jailed) {
        *out = json_pack("{si s{so}}", "exit_code", WIFEXITED(status) ? WEXITSTATUS(status) : -1, "stderr",
                         "text", text_json_n(said->bytes, said->kept, NULL));
        return 0;
    }
    AUTO_FD int file = open(RESULT, O_RDONLY | O_CLOEXEC);
    *out = file < 0 ? NULL : text_read_json_file(file);
    /* With --quiet, tooljail adds no word but a result's error, unless something is badly wrong. */
    if (!*out ||
        (said->total > wire_count(json_object_get(*out, "stderr"), "bytes") && !*wire_text(*out, "error"))) {
        size_t shown = said->kept < COMPLAINT_SHOWN ? said->kept : COMPLAINT_SHOWN;
        return error_set(err, 0, "tooljail gave no result (wait status %d): %.*s", status, (int)shown,
                         said->bytes + said->kept - shown);
    }
    for (size_t i = 0; i < COUNT(streams); i++) {
        AUTO_BUFFER struct buffer kept = {0};
        wire_add_bytes(&kept, json_object_get(*out, streams[i]));
        leaks_search(outputs[i].leaks, kept.data, kept.length, outputs[i].place);
    }
    return 0;
}
