/* A copy of a run's workdir as it was at an earlier step. */
#include "programs/flow/rewind.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/base/path.h"
#include "lib/base/process.h"
#include "lib/result/omission.h"
#include "programs/flow/request_digest.h"
#include "programs/flow/rewind_rest.h"

/* Whether the reply's `rest` makes up for all that its patch leaves out. */
static bool is_complete(const json_t *reply)
{
    unsigned omissions = omission_read_notes(member_text(json_object_get(reply, "diff"), "text"));
    unsigned restorable = json_is_array(json_object_get(reply, "rest")) ? OMISSIONS_IN_REST : 0;
    return (omissions & ~restorable) == 0;
}

/* Why the step's effect on the workdir is not known, or NULL. */
static const char *why_irreversible(const struct ledger_step *step)
{
    const json_t *reply = step->reply, *result = json_object_get(reply, "result");
    if (!reply) {
        bool is_untouched = member_is(step->wait, "reason", "approval") ||
                            json_is_object(json_object_get(json_object_get(step->wait, "result"), "changes"));
        return is_untouched && !step->decision ? NULL : "it has not ended; resume the run first";
    }
    if (result && member_is(step->request, "method", "undo"))
        return "it is an undo";
    if (!json_object_get(reply, "mode") || json_object_get(reply, "replaced") ||
        (member_is(step->wait, "reason", "approval") &&
         json_is_false(json_object_get(step->decision, "allow"))))
        return NULL;
    if (member_is(reply, "mode", "write") || !*member_text(reply, "mode"))
        return "it was not staged; a fork needs a policy with workdir.mode: staged";
    if (!is_complete(reply) && member_is(json_object_get(result, "changes"), "state", "committed"))
        return "its patch does not hold all that it changed; see the top of its diff in tooljail-flow show";
    return NULL;
}

/* Orders replies by `original_seq`: a fork's copies are appended after the records of the children. */
static uint64_t original_order(const json_t *reply)
{
    return member_count(reply, json_object_get(reply, "original_seq") ? "original_seq" : "seq");
}

/* Keeps PLAN latest first. A step of a fork has the workdir of the run that made it. */
static int add_patch(json_t *plan, const struct ledger_run *run, const struct ledger_step *step,
                     struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_JSON json_t *request = request_relocate(run->first, json_object_get(step->request, "request"));
    const char *root = member_text(run->first, "workdir");
    char *workdir = path_join(&arena, root, member_text(request, "workdir"));
    path_clean(workdir);
    if (!path_within(workdir, root))
        return error_set(err, 0, "it worked in %s, outside the run's workdir", workdir);
    size_t index = 0;
    while (original_order(json_array_get(plan, index)) > original_order(step->reply))
        index++;
    json_t *entry = json_copy(step->reply);
    json_object_set_new(entry, "inner", json_string(workdir + strlen(root)));
    return json_array_insert_new(plan, index, entry);
}

static int plan_run(json_t *plan, struct ledger *ledger, const struct ledger_run *run, uint64_t seq,
                    struct error *err);

static int plan_step(json_t *plan, struct ledger *ledger, const struct ledger_run *run,
                     const struct ledger_step *step, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_LEDGER_RUN struct ledger_run child = {0};
    const char *id = json_object_get(step->reply, "replaced") ? NULL : ledger_step_child(step, &arena);
    if (id && ledger_run_find(&child, ledger, id, err) < 0)
        return -1;
    if (id)
        return plan_run(plan, ledger, &child, 0, err);
    if (!member_is(step->request, "type", "tool"))
        return 0;
    const json_t *changes = json_object_get(json_object_get(step->reply, "result"), "changes");
    const char *why = why_irreversible(step);
    bool changed = json_object_get(step->reply, "diff") && member_is(changes, "state", "committed");
    if (why)
        error_format(err, 0, "%s", why);
    else if (!changed || add_patch(plan, run, step, err) == 0)
        return 0;
    return error_context(err, "step %" PRIu64 " of %s cannot be taken back",
                         member_count(step->request, "step"), run->id);
}

static int plan_run(json_t *plan, struct ledger *ledger, const struct ledger_run *run, uint64_t seq,
                    struct error *err)
{
    for (size_t i = 0; i < run->steps.count; i++) {
        const struct ledger_step *step = &run->steps.items[i];
        if ((!step->reply || member_count(step->reply, "seq") >= seq) &&
            plan_step(plan, ledger, run, step, err) < 0)
            return -1;
    }
    return 0;
}

json_t *rewind_plan(struct ledger *ledger, const struct ledger_run *run, uint64_t seq, struct error *err)
{
    AUTO_JSON json_t *plan = json_array();
    return plan_run(plan, ledger, run, seq, err) < 0 ? NULL : json_incref(plan);
}

/*
 * A tool wrote the tree, so git is given no repository and no configuration, which could name commands.
 * DIRECTORY may be NULL. If the utility cannot be run, the code is ENOEXEC.
 */
static int run_utility(const char *const *argv, const char *directory, int input, struct error *err)
{
    static const char *const environment[] = {"GIT_DIR=/dev/null", "GIT_CONFIG_NOSYSTEM=1", NULL};
    AUTO_FD int errors = memfd_create("stderr", MFD_CLOEXEC);
    struct process_spec spec = {
        argv, environment, {3, {input, STDOUT_FILENO, errors}}, directory, .keep_ignored = true};
    pid_t pid = process_spawn(&spec);
    int status = pid < 0 ? -1 : process_wait(pid);
    if (status < 0) {
        error_format(err, errno, "run %s", argv[0]);
        err->code = ENOEXEC;
        return error_advise(err, "a fork needs it on the PATH");
    }
    if (status == 0)
        return 0;
    char message[512] = "";
    if (pread(errors, message, sizeof message - 1, 0) < 0)
        return error_set(err, errno, "%s failed", argv[0]);
    return error_set(err, 0, "%s: %.*s", argv[0], (int)strcspn(message, "\n"), message);
}

/* FILE is one of a result's `changes`. Returns -1 unless it is a regular file. */
static int open_changed(int directory, const json_t *file, struct stat *status)
{
    AUTO_FD int fd = fd_open(directory, member_text(file, "path"), O_RDONLY | O_NONBLOCK | O_NOCTTY,
                             RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
    return fd >= 0 && fstat(fd, status) == 0 && S_ISREG(status->st_mode) ? fd_take(&fd) : -1;
}

/* git apply recreates each file world-readable: of a mode, a patch holds only the executable bit. */
static int apply_keeping_modes(int directory, int patch, const json_t *files, struct error *err)
{
    static const char *const argv[] = {"git", "apply", "--reverse", "--allow-empty", "--whitespace=nowarn",
                                       NULL};
    AUTO_FREE mode_t *modes = memory_alloc((json_array_size(files) + 1) * sizeof *modes);
    struct stat status;
    for (size_t i = 0; i < json_array_size(files); i++) {
        AUTO_FD int fd = open_changed(directory, json_array_get(files, i), &status);
        modes[i] = fd < 0 ? 0 : status.st_mode & 0777;
    }
    AUTO_ARENA struct arena arena = {0};
    if (run_utility(argv, arena_printf(&arena, "/proc/self/fd/%d", directory), patch, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(files); i++) {
        AUTO_FD int fd = modes[i] ? open_changed(directory, json_array_get(files, i), &status) : -1;
        mode_t mode = modes[i];
        if (fd >= 0 && (mode ^ status.st_mode) & S_IXUSR)
            mode = mode & S_IXUSR ? mode & 0666 : mode | (mode & 0444) >> 2;
        if (fd >= 0 && fchmod(fd, mode) < 0)
            return error_set(err, errno, "set the mode of %s", member_text(json_array_get(files, i), "path"));
    }
    return 0;
}

static int revert(const char *copy, const json_t *reply, struct error *err)
{
    const json_t *changes = json_object_get(json_object_get(reply, "result"), "changes");
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer patch = {0};
    member_add_bytes(&patch, json_object_get(reply, "diff"));
    /* A symbolic link in the copy could lead back into the original. */
    const char *path = arena_printf(&arena, "%s%s", copy, member_text(reply, "inner"));
    AUTO_FD int directory = fd_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    if (directory < 0)
        return error_set(err, errno, "open %s", path);
    AUTO_FD int input = fd_from_bytes("patch", patch.data, patch.length);
    if (input < 0)
        return error_set(err, errno, "make a file for the patch");
    const json_t *rest = json_object_get(reply, "rest");
    if (rewind_rest_remove(directory, rest, err) < 0 ||
        apply_keeping_modes(directory, input, json_object_get(changes, "files"), err) < 0)
        return -1;
    return rewind_rest_restore(directory, rest, err);
}

void rewind_remove(const char *copy)
{
    struct error ignored;
    run_utility((const char *[]){"rm", "-rf", "--", copy, NULL}, NULL, -1, &ignored);
}

int rewind_copy(const char *from, const char *to, const json_t *plan, struct error *err)
{
    if (mkdir(to, 0700) < 0) {
        error_format(err, errno, "make %s", to);
        return error_advise(err, "name a new directory with --workdir");
    }
    int status =
        run_utility((const char *[]){"cp", "-aT", "--reflink=auto", "--", from, to, NULL}, NULL, -1, err);
    for (size_t i = 0; status == 0 && i < json_array_size(plan); i++) {
        const json_t *reply = json_array_get(plan, i);
        if (revert(to, reply, err) < 0)
            status = error_context(err, "step %" PRIu64 " of %s cannot be taken back%s",
                                   member_count(reply, "step"), member_text(reply, "run"),
                                   err->code == ENOEXEC ? "" : ", as its files have changed since");
    }
    if (status < 0)
        rewind_remove(to);
    return status;
}
