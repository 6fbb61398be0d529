/* Decides whether a file access fails because of the policy. */
#include "sandbox/monitor/classify.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/resolve.h"
#include "sandbox/jail/landlock.h"
#include "sandbox/monitor/hint.h"
#include "sandbox/monitor/lookup.h"

enum {
    SCRIPT_LINE_SIZE = 256 /* as much of it as the kernel reads */
};

/* One access, resolved. */
struct resolved_access {
    const struct classifier *classifier;
    const struct plan *plan;
    const struct access *access;
    const struct resolved *file;
    const char *barrier; /* see struct file_lookup */
    char parent[PATH_MAX];
    struct file_lookup own;
    struct finding *out;
};

void classify_describe(struct finding *out, const struct access *access, const char *path,
                       const struct rule *rule)
{
    enum access_kind kind = access->kind;
    const char *op = kind == ACCESS_EXEC ? "exec" : "read";
    if (kind == ACCESS_CONNECT)
        op = "connect";
    finding_set(out, kind == ACCESS_CONNECT ? BOUNDARY_NETWORK : BOUNDARY_FILESYSTEM,
                access_modifies(kind) ? "write" : op, path, rule->key, rule->hint);
    const char *option = rule->is_secret ? strstr(rule->hint, "--read ") : NULL;
    if (option && access_modifies(kind))
        snprintf(out->hint, sizeof out->hint, "%.*s--write %s", (int)(option - rule->hint), rule->hint,
                 option + strlen("--read "));
}

static enum access_verdict apply_rule(const struct resolved_access *query, const struct rule *rule,
                                      enum access_verdict verdict)
{
    classify_describe(query->out, query->access, query->file->path, rule);
    return verdict;
}

static enum access_verdict refuse(const struct resolved_access *query, const char *key, const char *hint)
{
    return apply_rule(query, &(struct rule){.key = key, .hint = hint}, VERDICT_REFUSED);
}

/* When the host replaces a masked file, no mount refuses the call until init has masked it again. */
static bool is_mounted(const struct resolved_access *query, const struct ruled_path *mask)
{
    AUTO_FD int point = resolve_open(query->classifier->jail_root, mask->path);
    return point >= 0 && fd_is_mount_point(point);
}

static enum access_verdict refuse_by_mask(const struct resolved_access *query, const struct ruled_path *mask)
{
    /* The mask would give the same error, but the host may remove it before the call runs. */
    bool is_certain = mask->rule->hides && query->access->kind == ACCESS_READ;
    return apply_rule(query, mask->rule,
                      is_certain || !is_mounted(query, mask) ? VERDICT_DENY : VERDICT_REFUSED);
}

/* The policy lacks a grant of PATH. */
static enum access_verdict refuse_ungranted(const struct resolved_access *query, const char *path)
{
    const struct plan *plan = query->plan;
    bool writes = query->access->kind == ACCESS_CONNECT || access_modifies(query->access->kind);
    AUTO_BUFFER struct buffer hint = {0};
    if ((plan->mode == WORKDIR_READ || plan->mode == WORKDIR_SCRATCH) && path_within(path, plan->workdir))
        return refuse(query, "workdir.mode",
                      plan->mode == WORKDIR_READ
                          ? "the workdir is read-only; allow it with --mode write"
                          : "the workdir is scratch space; see the real one with --mode read");
    if (path_within(path, "/dev") && !path_within(path, "/dev/shm"))
        return refuse(query, "filesystem.devices", "allow it in the policy, under filesystem.devices");
    if (writes && (strcmp(path, "/") == 0 || path_within(path, "/sys")))
        return refuse(query, "built-in", "/ and /sys are never writable");
    hint_grant(&hint, query->classifier, query->access, query->file->path, path, writes);
    refuse(query, writes ? "filesystem.write" : "filesystem.read", hint.data);
    query->out->is_temporary = plan_is_temporary(plan, query->file->path);
    return VERDICT_REFUSED;
}

bool access_changes_dot(const struct access *access)
{
    const char *name = path_name(access->path);
    return (access->kind == ACCESS_CREATE || access_may_unlink(access->kind)) &&
           (strcmp(name, ".") == 0 || strcmp(name, "..") == 0);
}

bool classify_root_may_write(const struct stat *status)
{
    return status->st_uid == 0 || status->st_mode & (status->st_gid == 0 ? S_IWGRP : S_IWOTH);
}

/* The tool chooses PATH, so the lookup must not trigger an automount, which might use the network. */
mode_t classify_host_type(const struct classifier *classifier, const char *path, bool keep_last)
{
    struct resolver resolver = {.root = classifier->host_root, .keep_last = keep_last, .no_automount = true};
    struct resolved found;
    resolve_path(&found, &resolver, path);
    return found.status.st_mode & S_IFMT;
}

static bool jail_has_parent(const struct resolved_access *query, struct stat *status)
{
    struct resolved found;
    resolve_path(&found, &(struct resolver){.root = query->classifier->jail_root}, query->parent);
    *status = found.status;
    return !found.error;
}

/*
 * The jail causes two failures by ownership: overlayfs cannot copy up a file with an unmapped owner, and root
 * lacks the CAP_DAC_OVERRIDE that it has outside.
 */
static enum access_verdict judge_owner(const struct resolved_access *query, const struct mount *mount,
                                       const struct stat *status)
{
    const struct classifier *classifier = query->classifier;
    if (mount->staged && (status->st_uid != classifier->uid || status->st_gid != classifier->gid))
        return refuse(
            query, "workdir.mode",
            "only files of your own user and primary group can be staged; chown it, or use --mode write");
    if (classifier->uid != 0 || classify_root_may_write(status))
        return VERDICT_NONE;
    return refuse(query, "built-in",
                  "in a jail root has no power over another user's files; run tooljail as their owner");
}

/* The name is absent from a directory that the jail has. */
static enum access_verdict judge_creation(const struct resolved_access *query, const struct mount *mount,
                                          const struct stat *parent)
{
    const struct plan *plan = query->plan;
    const char *path = query->file->path;
    /* Also in the private home: a write to ~/.ssh should fail, not seem to work. A kept home is exempt. */
    const struct rule *rule = mount->kind == MOUNT_KEPT_HOME ? NULL : plan_hides(plan, path);
    const struct ruled_path *mask = plan_mask_at(plan, path);
    if (!rule)
        rule = mask ? mask->rule : plan_absent_name_above(plan, path);
    bool writable = mount_is_writable(mount);
    if (rule)
        return apply_rule(query, rule, writable ? VERDICT_DENY : VERDICT_REFUSED);
    if (!writable)
        return refuse_ungranted(query, query->parent);
    return judge_owner(query, mount, parent);
}

/* The jail lacks the file. Is that the policy's doing? */
static enum access_verdict judge_absent(const struct resolved_access *query)
{
    const char *path = query->file->path;
    enum access_kind kind = query->access->kind;
    const struct mount *mount = plan_space_at(query->plan, path);
    if (mount->kind == MOUNT_PROC || mount->kind == MOUNT_PTS)
        return VERDICT_NONE;
    struct stat parent;
    if (access_may_create(kind) && jail_has_parent(query, &parent))
        return judge_creation(query, mount, &parent);
    /* Logged whether or not the host has the file, so that the log does not reveal which. */
    const struct rule *hidden = plan_hides(query->plan, path);
    if (hidden)
        return apply_rule(query, hidden, VERDICT_REFUSED);
    if (mount_is_grant(mount))
        return VERDICT_NONE;
    /* `rm -f x` before making x is routine in the jail's own space, and says nothing about the host's x. */
    if (kind == ACCESS_REMOVE && mount->kind != MOUNT_SKELETON && jail_has_parent(query, &parent))
        return VERDICT_NONE;
    /* Node, Java and Rust make a path by trying its deepest directory first, and the parents after. */
    if (query->access->makes_directory && mount->kind != MOUNT_SKELETON)
        return VERDICT_NONE;
    if (classify_host_type(query->classifier, path, access_keeps_last(query->access)))
        return refuse_ungranted(query, access_may_unlink(kind) ? query->parent : path);
    if (access_may_create(kind) && classify_host_type(query->classifier, query->parent, false))
        return refuse_ungranted(query, query->parent);
    return VERDICT_NONE;
}

/* Landlock lets the tool reach the sockets that it made itself, and those granted by name. */
static enum access_verdict judge_socket(const struct resolved_access *query, const struct mount *mount)
{
    const struct classifier *classifier = query->classifier;

    if (classifier->landlock_abi < LANDLOCK_ABI_SOCKETS || !S_ISSOCK(query->file->status.st_mode) ||
        !mount_is_grant(mount) || (mount->kind == MOUNT_WRITE && mount->type == S_IFSOCK))
        return VERDICT_NONE;
    bool older = !clock_later(query->file->status.st_ctim, classifier->started);
    if (mount->kind != MOUNT_READ && !older)
        return VERDICT_NONE;
    return refuse_ungranted(query, query->file->path);
}

static enum access_verdict judge_change(const struct resolved_access *query, const struct mount *mount)
{
    const char *path = query->file->path;
    enum access_kind kind = query->access->kind;
    mode_t mode = query->file->status.st_mode;
    bool unlinks = access_may_unlink(kind);
    /* Tools try rmdir on directories that may be empty. One that holds a mount is not, and fails anyway. */
    bool is_rmdir = kind == ACCESS_REMOVE && S_ISDIR(mode);
    const struct ruled_path *pin = unlinks && !is_rmdir ? plan_pin_at(query->plan, path) : NULL;
    if (pin)
        return apply_rule(query, pin->rule, VERDICT_REFUSED);

    switch (mount->kind) {
    case MOUNT_PROC:
    case MOUNT_PTS:
        return VERDICT_NONE;
    case MOUNT_SCRATCH:
    case MOUNT_OVERLAY:
    case MOUNT_WRITE:
    case MOUNT_KEPT_HOME:
        if (access_writes_contents(kind) ||
            (mount->staged && (kind == ACCESS_METADATA || kind == ACCESS_MOVE_FROM)))
            return judge_owner(query, mount, &query->file->status);
        if (!unlinks || is_rmdir || strcmp(mount->path, path) != 0)
            return VERDICT_NONE;
        break;
    case MOUNT_DEVICE:
        if (access_writes_contents(kind))
            return VERDICT_NONE;
        return refuse(query, "built-in", "a device can be used, but its node is never changed");
    default:
        /* A read-only mount stops no write into a FIFO. */
        if ((S_ISFIFO(mode) && access_writes_contents(kind) && !query->classifier->landlock_abi) ||
            (is_rmdir && mount->kind == MOUNT_SKELETON))
            return VERDICT_NONE;
    }
    return refuse_ungranted(query, unlinks ? query->parent : path);
}

/* The access succeeds, but may show less than it would outside. */
static enum access_verdict note_partial_view(const struct resolved_access *query, enum finding_kind kind)
{
    refuse(query, "", "");
    query->out->kind = kind;
    return VERDICT_REFUSED;
}

static enum access_verdict judge_present(const struct resolved_access *query, const struct ruled_path *mask)
{
    const struct plan *plan = query->plan;
    enum access_kind kind = query->access->kind;
    const struct mount *mount = plan_mount_at(plan, query->file->path);
    if (kind == ACCESS_READ && mount->lost_credential)
        return note_partial_view(query, FINDING_FILTERED_COPY);
    mount = plan_space_at(plan, query->file->path);

    /* A hidden file with no mask has appeared on the host since the jail was built. */
    const struct rule *hidden =
        mount_is_grant(mount) && !(mask && mask->rule->copy) ? plan_hides(plan, query->file->path) : NULL;
    if (hidden)
        return apply_rule(query, hidden, VERDICT_DENY);
    if (mask && mask->rule->copy && !is_mounted(query, mask))
        return apply_rule(query, mask->rule, VERDICT_DENY);
    if (mask && mask->rule->is_secret && kind == ACCESS_READ)
        return note_partial_view(query, FINDING_FILTERED_COPY);
    if (kind == ACCESS_CONNECT)
        return judge_socket(query, mount);
    if (query->access->lists && (mount->kind == MOUNT_SCRATCH || mount->kind == MOUNT_SKELETON))
        return note_partial_view(query, FINDING_LISTING);
    if (!access_modifies(kind) || (access_writes_contents(kind) && S_ISDIR(query->file->status.st_mode)))
        return VERDICT_NONE;
    if (mask)
        return refuse_by_mask(query, mask);
    const struct rule *absent_name = plan_absent_name_above(plan, query->file->path);
    if (absent_name)
        return apply_rule(query, absent_name, VERDICT_DENY);
    return judge_change(query, mount);
}

static void resolve_access(struct resolved_access *out, const struct classifier *classifier,
                           const struct access *access)
{
    const struct file_lookup *lookup = lookup_access(classifier, access, &out->own);
    out->classifier = classifier;
    out->plan = classifier->plan;
    out->access = access;
    out->file = &lookup->file;
    out->barrier = lookup->barrier;
    path_parent(out->parent, out->file->path);
}

static enum access_verdict judge(const struct resolved_access *query)
{
    /* mkdir -p tries every directory on its way. */
    if (access_changes_dot(query->access) || (query->access->kind == ACCESS_CREATE && !query->file->error))
        return VERDICT_NONE;
    const struct ruled_path *mask = plan_mask_at(query->plan, query->file->path);
    if (mask && mask->rule->hides && query->file->error != ENOENT)
        return refuse_by_mask(query, mask);
    if (query->file->error == ENOENT)
        return judge_absent(query);
    if (query->file->error)
        return VERDICT_NONE;
    return judge_present(query, mask);
}

/* The absolute path after "#!" in the regular FILE, in OUT; or NULL. The tool may swap it for a FIFO. */
static const char *interpreter_of(char out[SCRIPT_LINE_SIZE], const struct classifier *classifier,
                                  const char *file)
{
    AUTO_FD int script = fd_open(classifier->jail_root, file, O_RDONLY | O_NONBLOCK | O_NOCTTY,
                                 RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
    ssize_t length = pread(script, out, SCRIPT_LINE_SIZE - 1, 0);
    if (length < 2 || strncmp(out, "#!", 2) != 0)
        return NULL;
    out[length] = '\0';
    char *path = out + 2 + strspn(out + 2, " \t");
    path[strcspn(path, " \t\n")] = '\0';
    return path[0] == '/' ? path : NULL;
}

enum access_verdict classify_access(const struct classifier *classifier, const struct access *access,
                                    struct finding *out)
{
    struct resolved_access query, second;
    query.out = second.out = out;
    resolve_access(&query, classifier, access);
    enum access_verdict verdict = judge(&query);
    if (verdict != VERDICT_NONE)
        return verdict;
    /* The file itself is not refused, but a directory on its path may be, or a script's interpreter. */
    struct access indirect = {.kind = ACCESS_READ, .path = query.barrier, .tid = access->tid};
    char line[SCRIPT_LINE_SIZE];
    if (!query.barrier[0] && access->kind == ACCESS_EXEC && S_ISREG(query.file->status.st_mode)) {
        indirect.kind = ACCESS_EXEC;
        indirect.path = interpreter_of(line, classifier, query.file->path);
    }
    if (!indirect.path || !indirect.path[0])
        return VERDICT_NONE;

    resolve_access(&second, classifier, &indirect);
    return judge(&second);
}
