/* Resolves the path of an access as the jail sees it. */
#include "sandbox/monitor/lookup.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "sandbox/monitor/lower_layer.h"
#include "sandbox/monitor/tracee.h"

struct walk {
    const struct classifier *classifier;
    const struct access *access;
    struct file_lookup *out;
};

/* /proc/self names the reader, and the supervisor has no pid in the jail's /proc. */
static void resolve_proc_self(void *owner, const char *path, char target[PATH_MAX])
{
    const struct walk *walk = owner;
    if (strcmp(path, "/proc/self") == 0 || strcmp(path, "/proc/thread-self") == 0)
        snprintf(target, PATH_MAX, "%d", tracee_jail_pid(walk->access->tid));
}

/* A mask's mode does not stop a supervisor that is root, so masks are looked up in the plan. */
static void note_barrier(void *owner, const char *directory, bool reached)
{
    const struct walk *walk = owner;
    if (walk->out->barrier[0])
        return;
    const struct ruled_path *mask = plan_mask_at(walk->classifier->plan, directory);
    AUTO_FD int found = reached ? -1 : resolve_open(walk->classifier->jail_root, directory);
    if ((mask && mask->rule->hides) || (!reached && found < 0))
        snprintf(walk->out->barrier, sizeof walk->out->barrier, "%s", directory);
}

static void look_up(struct walk walk)
{
    struct resolver resolver = {.root = walk.classifier->jail_root,
                                .keep_last = access_keeps_last(walk.access),
                                .on_link = resolve_proc_self,
                                .on_dot_dot = note_barrier,
                                .owner = &walk};
    walk.out->is_valid = true;
    walk.out->keeps_last = resolver.keep_last;
    walk.out->barrier[0] = '\0';
    resolve_path(&walk.out->file, &resolver, walk.access->path);
    walk.out->is_heard = walk.out->file.error == LOWER_LAYER_MISS;
    if (walk.out->is_heard)
        walk.out->file.error = ENOENT;
}

const struct file_lookup *lookup_access(const struct classifier *classifier, const struct access *access,
                                        struct file_lookup *spare)
{
    struct file_lookup *own = access->lookup;
    if (own && own->is_valid && own->keeps_last == access_keeps_last(access))
        return own;
    struct file_lookup *out = own ? own : spare;
    look_up((struct walk){classifier, access, out});
    return out;
}

void lookup_ahead(int jail_root, const char *workdir, const struct access *access)
{
    struct file_lookup *out = access->lookup;
    if (access->kind != ACCESS_READ || !path_within(access->path, workdir) || strstr(access->path, "/.."))
        return;
    out->keeps_last = access_keeps_last(access);
    out->is_heard = false;
    out->barrier[0] = '\0';
    out->is_valid = resolve_without_links(&out->file, jail_root, access->path, out->keeps_last);
}

struct resolved lookup_file(const struct classifier *classifier, const struct access *access)
{
    struct file_lookup spare;
    return lookup_access(classifier, access, &spare)->file;
}

void lookup_forget(const struct access *access)
{
    if (access->lookup)
        access->lookup->is_valid = false;
}
