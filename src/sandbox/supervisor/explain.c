/* Notices for what the violation log leaves out. */
#include "sandbox/supervisor/explain.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"
#include "lib/base/text.h"
#include "sandbox/plan/command.h"

#define WORD_ENDS " \t\n;&|()<>\"'`=,"

enum {
    EVIDENCE_SHOWN = 5,
    COMMAND_NOT_FOUND = 127, /* a shell's exit code */
    WORDS_MAX = 1000,
    ENTRIES_MAX = 1000,
    PACKAGES_MAX = 10000
};

/* Runtimes list every directory above a project, to no effect. These programs print the listing. */
static const char *const listing_programs[] = {"ls", "find", "du", "tree", "grep", "rg", "fd", "fdfind"};

/* The tool chooses PATH, so resolving it must not trigger an automount. */
static bool host_has(struct resolved *out, const char *path)
{
    AUTO_FD int root = open("/", O_PATH | O_CLOEXEC);
    resolve_path(out, &(struct resolver){.root = root, .no_automount = true}, path);
    return !out->error;
}

/* Whether the jail is built without the host's PATH, which has been through path_clean. */
static bool jail_lacks(const struct plan *plan, const char *path)
{
    enum mount_kind kind = plan_mount_at(plan, path)->kind;
    if (kind != MOUNT_SCRATCH && kind != MOUNT_SKELETON)
        return false;
    for (size_t i = 0; i < plan->mounts.count; i++)
        if (path_within(plan->mounts.items[i].path, path))
            return false;
    return true;
}

static bool lacks_an_entry(const struct plan *plan, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    struct resolved found;
    AUTO_DIR DIR *directory = host_has(&found, path) ? fd_open_directory(AT_FDCWD, found.path) : NULL;
    const struct dirent *entry;
    for (size_t seen = 0; directory && seen < ENTRIES_MAX && (entry = fd_next_entry(directory)); seen++)
        if (jail_lacks(plan, path_join(&arena, path, entry->d_name)))
            return true;
    return false;
}

void explain_listing(struct notices *notices, const struct plan *plan, const struct finding *finding)
{
    const char *program = path_name(finding->program), *path = finding->target;
    /* A shell lists a directory for a wildcard. In /tmp that is for the script's own files. */
    bool counts = string_list_has(STRING_LIST(listing_programs), program) ||
                  (command_is_shell(program) && strcmp(path, "/tmp") != 0);
    if (!counts || (plan->mode == WORKDIR_SCRATCH && path_within(path, plan->workdir)) ||
        !lacks_an_entry(plan, path))
        return;
    notices_printf(
        notices, "not_visible", path,
        "%s listed %s, where the jail has only what is granted; grant what it should see with --read",
        program, path);
}

static bool is_listed(const struct violation *items, size_t count, const char *path)
{
    for (size_t i = 0; i < count; i++)
        if (items[i].target[0] == '/' &&
            (path_within(items[i].target, path) || path_within(path, items[i].target)))
            return true;
    return false;
}

static bool has_notice(const struct notices *notices, const char *path)
{
    for (size_t i = 0; i < notices->count; i++)
        for (size_t j = 0; j < notices->items[i].paths.count; j++)
            if (path_within(notices->items[i].paths.items[j], path) ||
                path_within(path, notices->items[i].paths.items[j]))
                return true;
    return false;
}

/* The clean path outside the current directory that WORD names, or NULL. */
static const char *path_of_word(struct arena *arena, const struct plan *plan, const char *word)
{
    static const char *const homes[] = {"~/", "$HOME/", "${HOME}/"};
    char *path = word[0] == '/' || strncmp(word, "../", 3) == 0 ? path_join(arena, plan->cwd, word) : NULL;
    for (size_t i = 0; i < COUNT(homes); i++)
        if (strncmp(word, homes[i], strlen(homes[i])) == 0)
            path = arena_printf(arena, "%s/%s", plan->home, word + strlen(homes[i]));
    if (!path || strlen(path) >= PATH_MAX)
        return NULL;
    path_clean(path);
    return path;
}

/* Unless ALWAYS, only for a path that a quieted refusal names too. */
static void explain_path(struct result *result, const struct plan *plan, const char *evidence,
                         const char *path, bool always)
{
    const struct violations *log = &result->violations;
    struct resolved found;
    if (!always && !is_listed(log->quieted.items, log->quieted.count, path))
        return;
    if (!jail_lacks(plan, path) || plan_hides(plan, path) || is_listed(log->items, log->count, path) ||
        has_notice(&result->notices, path) || !host_has(&found, path) || plan_hides(plan, found.path) ||
        path_within(path, "/dev") || (plan->mode == WORKDIR_SCRATCH && path_within(path, plan->workdir)))
        return;
    AUTO_BUFFER struct buffer word = {0};
    text_add_shell_word(&word, path);
    notices_printf(&result->notices, "not_visible", path,
                   "%s %s, which the host has and the jail lacks; allow it with --read %s", evidence, path,
                   buffer_text(&word));
}

/* lstat(2) is not trapped, so `ls ../x` and `mv ~/x .` leave no finding. Their words are the evidence. */
static void explain_words(struct result *result, const struct plan *plan, char *const *argv, bool failed)
{
    AUTO_ARENA struct arena arena = {0};
    size_t words = 0;
    for (; *argv; argv++) {
        char *rest = arena_copy(&arena, *argv);
        for (const char *word; words < WORDS_MAX && (word = strsep(&rest, WORD_ENDS));) {
            if (!*word)
                continue;
            const char *path = path_of_word(&arena, plan, word);
            if (path)
                explain_path(result, plan, "the command names", path, failed);
            words++;
        }
    }
}

static void explain_links_in(struct result *result, const struct plan *plan, const char *path, bool is_scope)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_DIR DIR *directory = fd_open_directory(AT_FDCWD, path);
    const struct dirent *entry;
    for (size_t seen = 0; directory && seen < PACKAGES_MAX && (entry = fd_next_entry(directory)); seen++) {
        char target[PATH_MAX] = "";
        if (readlinkat(dirfd(directory), entry->d_name, target, sizeof target - 1) > 0) {
            char *package = path_join(&arena, path, target);
            path_clean(package);
            if (strlen(package) < PATH_MAX && !plan_is_shared_directory(plan->home, package))
                explain_path(result, plan, "node_modules links to", package, true);
        } else if (entry->d_name[0] == '@' && !is_scope) {
            explain_links_in(result, plan, path_join(&arena, path, entry->d_name), true);
        }
    }
}

/* A package manager follows links by lstat(2) too, and reports a package that it cannot reach as broken. */
static void explain_linked_packages(struct result *result, const struct plan *plan, char *const *argv)
{
    static const char *const verbs[] = {"ls", "list", "outdated", "explain", "why", "install", "i", "prune"};
    bool reads_the_tree = false;
    for (size_t i = 0; i < COUNT(verbs); i++)
        reads_the_tree |= command_has_word(argv, verbs[i]);
    AUTO_ARENA struct arena arena = {0};
    if (reads_the_tree && (command_has_word(argv, "npm") || command_has_word(argv, "pnpm")))
        explain_links_in(result, plan, path_join(&arena, plan->cwd, "node_modules"), false);
}

/* Reading what the host lacks too would fail outside as well. A missing ~/.cache is simply created. */
static bool may_explain_failure(const struct plan *plan, const struct violation *refusal)
{
    struct resolved found;
    return strcmp(refusal->op, "read") != 0 ||
           (host_has(&found, refusal->target) && !plan_is_shared_directory(plan->home, refusal->target));
}

/*
 * Runtimes stat many directories and system files, and behave the same with or without them. But a script
 * stats a path to choose a branch, and a program stats a file of the user's because it means to read it.
 */
static bool stat_matters(const struct plan *plan, const struct violation *stat)
{
    static const char *const branching_programs[] = {"test", "[", "make", "stat", "cp", "realpath"};
    static const char *const system_paths[] = {"/etc", "/run", "/sys", "/var"};
    const char *program = stat->program ? path_name(stat->program) : "";
    if (stat->is_glance)
        return false;
    if (stat->via_workdir || command_is_shell(program) ||
        string_list_has(STRING_LIST(branching_programs), program))
        return true;
    for (size_t i = 0; i < COUNT(system_paths); i++)
        if (path_within(stat->target, system_paths[i]) && !path_within(stat->target, plan->home))
            return false;
    /* Java asks this of each archive that it opens. */
    if (strcmp(stat->op, "write") == 0 && fnmatch("*.jar", stat->target, 0) == 0)
        return false;
    struct resolved found;
    return host_has(&found, stat->target) && S_ISREG(found.status.st_mode);
}

static void explain_stats(struct result *result, const struct plan *plan, bool failed)
{
    const struct violations *log = &result->violations;
    size_t shown = 0;
    /* The latest are the likeliest causes. */
    for (size_t i = log->stats.count; i-- > 0 && shown < EVIDENCE_SHOWN;) {
        const struct violation *stat = &log->stats.items[i];
        if (is_listed(log->items, log->count, stat->target) || has_notice(&result->notices, stat->target) ||
            (!(failed && may_explain_failure(plan, stat)) && !stat_matters(plan, stat)))
            continue;
        bool writes = strcmp(stat->op, "write") == 0;
        if (writes && access(stat->target, W_OK) < 0)
            continue;
        notices_printf(&result->notices, "not_visible", stat->target,
                       writes ? "%s asked whether it may write %s, which it may only outside; %s"
                              : "%s looked for %s, which the host has and the jail lacks; %s",
                       stat->program ? stat->program : "the tool", stat->target, stat->hint);
        shown++;
    }
}

/* A linter reads scripts as their interpreter does, and runs none of them. */
static void explain_scripts(struct result *result, const struct plan *plan, char *const *argv)
{
    static const char *const linters[] = {"lint",   "format", "commit", "pre-commit", "prettier",
                                          "eslint", "tsc",    "mypy",   "black",      "isort",
                                          "flake8", "pylint", "rubocop"};
    for (size_t i = 0; i < COUNT(linters); i++)
        if (command_has_word(argv, linters[i]))
            return;
    const struct evidence *scripts = &result->violations.scripts;
    for (size_t i = 0; i < scripts->count; i++) {
        const char *program = scripts->items[i].program;
        if (strcmp(scripts->items[i].op, "exec") != 0 &&
            !(program && command_is_interpreter(path_name(program))))
            continue;
        AUTO_ARENA struct arena arena = {0};
        struct command command = {.arena = &arena, .directory = plan->cwd, .plan = plan};
        for (char *const *word = argv; *word; word++)
            LIST_ADD(&arena, &command.texts, *word);
        command_add_script(&command, scripts->items[i].target);
        command_explain_texts(&command, plan, &result->notices);
    }
}

/* A credential is of use only to a server. */
static void explain_filtered_copies(struct result *result)
{
    const struct evidence *copies = &result->violations.filtered_copies;
    for (size_t i = 0; i < copies->count && result->traffic.sent_bytes; i++)
        notices_printf(&result->notices, "not_visible", copies->items[i].target,
                       "the jail has %s without its credentials; if the server wants one, give it under "
                       "`secrets` in the policy",
                       copies->items[i].target);
}

/* Its variables are in the caller's environment already. All that it adds is commands, such as `module`. */
static bool is_needless_profile(const struct result *result, const struct violation *refusal)
{
    return strcmp(refusal->target, "/etc/profile") == 0 && result->exit_code != COMMAND_NOT_FOUND &&
           refusal->program && command_is_shell(path_name(refusal->program));
}

static void explain_quieted(struct result *result, const struct plan *plan)
{
    const struct violations *log = &result->violations;
    size_t shown = 0;
    /* The latest are the likeliest causes. */
    for (size_t i = log->quieted.count; i-- > 0 && shown < EVIDENCE_SHOWN;) {
        const struct violation *refusal = &log->quieted.items[i];
        if (!may_explain_failure(plan, refusal) || is_needless_profile(result, refusal) ||
            (refusal->target[0] == '/' && has_notice(&result->notices, refusal->target)))
            continue;
        notices_printf(&result->notices, "quieted", refusal->target[0] == '/' ? refusal->target : NULL,
                       "this refusal is usually harmless, but may be why the call failed: %s %s%s%s: %s",
                       refusal->op, refusal->target, refusal->program ? " by " : "",
                       refusal->program ? refusal->program : "", refusal->hint);
        shown++;
    }
}

void explain_result(struct result *result, const struct plan *plan, char *const *argv)
{
    bool failed = (result->outcome == OUTCOME_EXITED && result->exit_code != 0) ||
                  result->outcome == OUTCOME_SIGNALED || result->outcome == OUTCOME_EXEC_FAILED ||
                  result->outcome == OUTCOME_LIMIT;
    if (failed)
        notices_add_all(&result->notices, &plan->notices_on_failure);
    explain_stats(result, plan, failed);
    explain_scripts(result, plan, argv);
    explain_linked_packages(result, plan, argv);
    if (result->enforcement.audit && strcmp(result->enforcement.audit, "full") == 0)
        explain_words(result, plan, argv, failed);
    if (!failed)
        return;
    explain_quieted(result, plan);
    explain_filtered_copies(result);
}

void explain_copying(struct notices *notices, const struct plan *plan, const struct finding *finding)
{
    static const char *const copiers[] = {"7z", "bsdtar", "cp",  "cpio", "install",
                                          "mv", "rsync",  "tar", "zip"};
    const char *program = path_name(finding->program);
    if (string_list_has(STRING_LIST(copiers), program) && path_within(finding->target, plan->workdir))
        notices_printf(notices, "not_visible", finding->target,
                       "%s got %s without its credentials; for the real file, name it with --read", program,
                       finding->target);
}
