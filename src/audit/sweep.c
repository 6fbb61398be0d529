/* Looks, once the jail is dead, for protected names that were absent and now are there. */
#include "audit/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "base/glob.h"
#include "base/path.h"
#include "base/placeholder.h"

static void report(const struct plan *plan, struct violations *log, const char *path, const struct rule *rule,
                   const char *hint)
{
    struct finding finding;
    finding_set(&finding, BOUNDARY_FILESYSTEM, "write", path, rule->key, hint);
    if (!plan_cover_at(plan, path) && !plan_pin_at(plan, path))
        violations_add(log, &finding);
}

/* Another call's. */
static bool is_placeholder(const struct vacancy *vacancy, const char *name)
{
    AUTO_ARENA struct arena arena = {0};
    struct stat status;
    if (!vacancy->rule->reviews)
        return false;
    const char *path = path_join(&arena, vacancy->source, name);
    /* It may have gone again since it was seen. */
    return placeholder_is(AT_FDCWD, path) || (lstat(path, &status) < 0 && errno == ENOENT);
}

/* The last look is the host's, through whatever links the tool left: that is how the host would get there. */
static void sweep(const struct plan *plan, struct violations *log, const struct vacancy *vacancy)
{
    static const char appeared[] =
        "it appeared during the call, and is left in place: look before you run it";
    static const char closed[] = "it was closed during the call, and may hold a protected name: look into it";
    AUTO_ARENA struct arena arena = {0};
    struct stat status;
    if (glob_is_literal(vacancy->name, strcspn(vacancy->name, "/"))) {
        const char *name = arena_copy_n(&arena, vacancy->name, strcspn(vacancy->name, "/"));
        bool exists = lstat(path_join(&arena, vacancy->source, name), &status) == 0;
        if (exists && !is_placeholder(vacancy, name))
            report(plan, log, path_join(&arena, vacancy->path, name), vacancy->rule, appeared);
        else if (!exists && errno == EACCES)
            report(plan, log, vacancy->path, vacancy->rule, closed);
        return;
    }
    AUTO_DIR DIR *directory = opendir(vacancy->source);
    if (!directory && errno == EACCES)
        report(plan, log, vacancy->path, vacancy->rule, closed);
    for (const struct dirent *entry; directory && (entry = fd_next_entry(directory));)
        if (glob_match_name(vacancy->name, entry->d_name) && !is_placeholder(vacancy, entry->d_name))
            report(plan, log, path_join(&arena, vacancy->path, entry->d_name), vacancy->rule, appeared);
}

static bool is_checked(const struct string_list *checked, const struct vacancy *vacancy)
{
    AUTO_ARENA struct arena arena = {0};
    return string_list_has(checked, path_join(&arena, vacancy->path, vacancy->name));
}

void sweep_vacancies(const struct plan *plan, struct string_list checked, struct violations *log)
{
    for (size_t i = 0; i < plan->vacancies.count; i++)
        if (!plan_mount_at(plan, plan->vacancies.items[i].path)->staged &&
            !is_checked(&checked, &plan->vacancies.items[i]))
            sweep(plan, log, &plan->vacancies.items[i]);
}
