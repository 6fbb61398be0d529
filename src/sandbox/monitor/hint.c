/* Chooses the grant that a hint names. */
#include "sandbox/monitor/hint.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* A tool that reads one file in such a directory needs the rest of it too. */
static const char *const collections[] = {"node_modules", "site-packages", "dist-packages", "*cache",
                                          "*caches"};

void hint_widen_to_collection(char *path, const char *home, const char *workdir)
{
    bool in_shared_cache = false;
    for (char *name = path + 1, *end; (end = strchr(name, '/')); name = end + 1) {
        *end = '\0';
        bool collects = in_shared_cache || glob_match_any(STRING_LIST(collections), name, FNM_CASEFOLD);
        if (collects && !plan_is_shared_directory(home, path) && !path_within(workdir, path))
            return;
        in_shared_cache = collects;
        *end = '/';
    }
}

/* No part of a virtual environment works, or can be installed into, without the rest. */
static void widen_to_environment(const struct classifier *classifier, char *path)
{
    static const char *const markers[] = {"pyvenv.cfg", "conda-meta"};
    char above[PATH_MAX], marker[PATH_MAX + 16];
    snprintf(above, sizeof above, "%s", path);
    for (char *slash;
         (slash = strrchr(above, '/')) && !plan_is_shared_directory(classifier->plan->home, above);
         *slash = '\0') {
        for (size_t i = 0; i < COUNT(markers); i++) {
            snprintf(marker, sizeof marker, "%s/%s", above, markers[i]);
            if (classify_host_type(classifier, marker, false) &&
                !path_within(classifier->plan->workdir, above)) {
                path[strlen(above)] = '\0';
                return;
            }
        }
    }
}

/*
 * `mkdir -p` gives up at the first directory that the jail lacks, which may be /var. Its arguments say where
 * it was going: this makes PATH the deepest directory on that way that the host has.
 */
static void deepen_by_arguments(const struct classifier *classifier, pid_t tid, char path[PATH_MAX])
{
    char file[64], words[PATH_MAX];
    snprintf(file, sizeof file, "/proc/%d/cmdline", tid);
    ssize_t length = fd_read_file(AT_FDCWD, file, words, sizeof words);
    for (char *word = words, *next; length > 0 && word < words + length; word = next) {
        /* GNU's mkdir cuts its argument short, in place, at the directory that it is making. */
        if (strcmp(word, path) == 0 && word + strlen(word) + 1 < words + length)
            word[strlen(word)] = '/';
        next = word + strlen(word) + 1;
        if (word[0] != '/')
            continue;
        path_clean(word);
        while (path_within(word, path) && word[1] && classify_host_type(classifier, word, false) != S_IFDIR)
            *strrchr(word, '/') = '\0';
        if (word[0] && path_within(word, path)) {
            memmove(path, word, strlen(word) + 1);
            return;
        }
    }
}

void hint_grant(struct buffer *out, const struct classifier *classifier, const struct access *access,
                const char *file, const char *path, bool writes)
{
    const struct plan *plan = classifier->plan;
    char grant[PATH_MAX], parent[PATH_MAX];
    mode_t type = classify_host_type(classifier, file, false);
    bool in_place = type && (access->kind == ACCESS_OUTPUT || access->makes_directory);
    snprintf(grant, sizeof grant, "%s", in_place ? file : path);
    if (access->makes_directory && type == S_IFDIR)
        deepen_by_arguments(classifier, access->tid, grant);
    if (!writes)
        hint_widen_to_collection(grant, plan->home, plan->workdir);
    /* A linked package is wanted whole. */
    if (!writes && strstr(access->path, "/node_modules/") && strcmp(path_name(grant), "package.json") == 0 &&
        !path_within(plan->workdir, path_parent(parent, grant)) &&
        !plan_is_shared_directory(plan->home, parent))
        *strrchr(grant, '/') = '\0';
    widen_to_environment(classifier, grant);
    if (writes && plan_is_shared_directory(plan->home, grant) &&
        classify_host_type(classifier, grant, false) == S_IFDIR) {
        buffer_printf(
            out, "only a grant of all of %s would allow it; write to a directory of its own instead", grant);
    } else if (writes && !classify_host_type(classifier, grant, false)) {
        buffer_printf(out, "the host has no %s to grant", grant);
    } else {
        buffer_add_text(out, writes ? "allow it with --write " : "allow it with --read ");
        text_add_shell_word(out, grant);
    }
}
