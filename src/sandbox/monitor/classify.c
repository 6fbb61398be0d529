/* Says whether the policy is why a file access fails. */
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
#include "sandbox/monitor/tracee.h"

enum {
    SCRIPT_LINE_SIZE = 256 /* as much of it as the kernel reads */
};

/* One access, resolved. */
struct question {
    const struct classifier *classifier;
    const struct plan *plan;
    const struct access *access;
    struct resolved file;
    char parent[PATH_MAX];
    char barrier[PATH_MAX]; /* the first directory that a ".." leaves but the tool cannot enter, or "" */
    struct finding *out;
};

static bool creates(enum access_kind kind)
{
    return kind == ACCESS_OUTPUT || kind == ACCESS_CREATE || kind == ACCESS_MOVE_TO;
}

void classify_describe(struct finding *out, const struct access *access, const char *path,
                       const struct rule *rule)
{
    static const char *const ops[] = {
        [ACCESS_READ] = "read", [ACCESS_EXEC] = "exec", [ACCESS_CONNECT] = "connect"};
    enum access_kind kind = access->kind;
    finding_set(out, kind == ACCESS_CONNECT ? BOUNDARY_NETWORK : BOUNDARY_FILESYSTEM,
                kind < ACCESS_WRITE ? ops[kind] : "write", path, rule->key, rule->hint);
    const char *option = rule->is_secret ? strstr(rule->hint, "--read ") : NULL;
    if (option && kind >= ACCESS_WRITE)
        snprintf(out->hint, sizeof out->hint, "%.*s--write %s", (int)(option - rule->hint), rule->hint,
                 option + strlen("--read "));
}

static enum verdict refuse_by(const struct question *question, const struct rule *rule)
{
    classify_describe(question->out, question->access, question->file.path, rule);
    return VERDICT_REFUSED;
}

static enum verdict refuse(const struct question *question, const char *key, const char *hint)
{
    return refuse_by(question, &(struct rule){.key = key, .hint = hint});
}

static enum verdict deny_by(const struct question *question, const struct rule *rule)
{
    refuse_by(question, rule);
    return VERDICT_DENY;
}

/* Between the host's replacing a file and init's covering it again, there is no mount to refuse the call. */
static bool is_in_place(const struct question *question, const struct ruled_path *mask)
{
    AUTO_FD int point = resolve_open(question->classifier->jail_root, mask->path);
    return point >= 0 && fd_is_mount_point(point);
}

static enum verdict refuse_by_mask(const struct question *question, const struct ruled_path *mask)
{
    /* The mask would give the same error, but might be gone by then. */
    bool is_certain = mask->rule->hides && question->access->kind == ACCESS_READ;
    if (is_certain || !is_in_place(question, mask))
        return deny_by(question, mask->rule);
    return refuse_by(question, mask->rule);
}

/* What is missing is a grant of PATH. */
static enum verdict refuse_ungranted(const struct question *question, const char *path)
{
    const struct plan *plan = question->plan;
    bool writes = question->access->kind >= ACCESS_CONNECT;
    AUTO_BUFFER struct buffer hint = {0};
    if ((plan->mode == WORKDIR_READ || plan->mode == WORKDIR_SCRATCH) && path_within(path, plan->workdir))
        return refuse(question, "workdir.mode",
                      plan->mode == WORKDIR_READ
                          ? "the workdir is read-only; allow it with --mode write"
                          : "the workdir is scratch space; see the real one with --mode read");
    if (path_within(path, "/dev") && !path_within(path, "/dev/shm"))
        return refuse(question, "filesystem.devices", "allow it in the policy, under filesystem.devices");
    if (writes && (strcmp(path, "/") == 0 || path_within(path, "/sys")))
        return refuse(question, "built-in", "/ and /sys are never writable");
    hint_grant(&hint, question->classifier, question->access, question->file.path, path, writes);
    refuse(question, writes ? "filesystem.write" : "filesystem.read", hint.data);
    question->out->is_temporary = plan_is_temporary(plan, question->file.path);
    return VERDICT_REFUSED;
}

static bool keeps_last(const struct access *access)
{
    return access->keeps_link || access->kind >= ACCESS_CREATE;
}

/* The tool chooses PATH, so looking must not mount anything: an automounter might ask the network. */
static bool host_has(const struct question *question, const char *path, bool keep_last)
{
    struct resolver resolver = {
        .root = question->classifier->host_root, .keep_last = keep_last, .no_automount = true};
    struct resolved found;
    resolve_path(&found, &resolver, path);
    return !found.error;
}

static bool jail_has_parent(const struct question *question, struct stat *status)
{
    struct resolved found;
    resolve_path(&found, &(struct resolver){.root = question->classifier->jail_root}, question->parent);
    *status = found.status;
    return !found.error;
}

/* Two failures over a file's owner are the jail's doing. Outside, root could write it whatever its mode. */
static enum verdict judge_owner(const struct question *question, const struct mount *mount,
                                const struct stat *status)
{
    const struct classifier *classifier = question->classifier;
    if (mount->staged && (status->st_uid != classifier->uid || status->st_gid != classifier->gid))
        return refuse(
            question, "workdir.mode",
            "only files of your own user and primary group can be staged; chown it, or use --mode write");
    bool open_to_root = status->st_uid == 0 || status->st_mode & (status->st_gid == 0 ? S_IWGRP : S_IWOTH);
    if (classifier->uid != 0 || open_to_root)
        return VERDICT_NONE;
    return refuse(question, "built-in",
                  "in a jail root has no power over another user's files; run tooljail as their owner");
}

/* The name is free in a directory that the jail has. */
static enum verdict judge_creation(const struct question *question, const struct mount *mount,
                                   const struct stat *parent)
{
    const struct plan *plan = question->plan;
    const char *path = question->file.path;
    /* In the private home too: a write to ~/.ssh should fail, and not seem to work. A kept home is the
     * tool's. */
    const struct rule *rule = mount->kind == MOUNT_KEPT_HOME ? NULL : plan_hides(plan, path);
    const struct ruled_path *mask = plan_mask_at(plan, path);
    if (!rule)
        rule = mask ? mask->rule : plan_absent_name_above(plan, path);
    bool writable = mount_is_writable(mount);
    if (rule)
        return writable ? deny_by(question, rule) : refuse_by(question, rule);
    return writable ? judge_owner(question, mount, parent) : refuse_ungranted(question, question->parent);
}

/* The jail lacks the file. Is that the policy's doing? */
static enum verdict judge_absent(const struct question *question)
{
    const char *path = question->file.path;
    enum access_kind kind = question->access->kind;
    const struct mount *mount = plan_mount_at(question->plan, path);
    if (mount->kind == MOUNT_PROC || mount->kind == MOUNT_PTS)
        return VERDICT_NONE;
    struct stat parent;
    if (creates(kind) && jail_has_parent(question, &parent))
        return judge_creation(question, mount, &parent);
    /* Whether or not the host has it: the attempt is the news, and the log should not tell. */
    const struct rule *hidden = plan_hides(question->plan, path);
    if (hidden)
        return refuse_by(question, hidden);
    if (mount_is_grant(mount))
        return VERDICT_NONE;
    /* `rm -f x` before making x is routine in the jail's own space, and says nothing about the host's x. */
    if (kind == ACCESS_REMOVE && mount->kind != MOUNT_SKELETON && jail_has_parent(question, &parent))
        return VERDICT_NONE;
    /* Node, Java and Rust make a path by trying its deepest directory first, and the parents after. */
    if (question->access->makes_directory && mount->kind != MOUNT_SKELETON)
        return VERDICT_NONE;
    if (host_has(question, path, keeps_last(question->access)))
        return refuse_ungranted(question, kind > ACCESS_CREATE ? question->parent : path);
    return creates(kind) && host_has(question, question->parent, false)
               ? refuse_ungranted(question, question->parent)
               : VERDICT_NONE;
}

/* Landlock lets the tool reach the sockets that it made itself, and those granted by name. */
static enum verdict judge_socket(const struct question *question, const struct mount *mount)
{
    const struct classifier *classifier = question->classifier;

    if (classifier->landlock_abi < LANDLOCK_ABI_SOCKETS || !S_ISSOCK(question->file.status.st_mode) ||
        !mount_is_grant(mount) || (mount->kind == MOUNT_WRITE && mount->type == S_IFSOCK))
        return VERDICT_NONE;
    bool older = !clock_later(question->file.status.st_ctim, classifier->started);
    return mount->kind == MOUNT_READ || older ? refuse_ungranted(question, question->file.path)
                                              : VERDICT_NONE;
}

static enum verdict judge_change(const struct question *question, const struct mount *mount)
{
    const char *path = question->file.path;
    enum access_kind kind = question->access->kind;
    mode_t mode = question->file.status.st_mode;
    bool moves = kind > ACCESS_CREATE;
    /* Tools try rmdir on directories that may be empty. One that holds a mount is not, and fails anyway. */
    bool tidies = kind == ACCESS_REMOVE && S_ISDIR(mode);
    const struct ruled_path *pin = moves && !tidies ? plan_pin_at(question->plan, path) : NULL;
    if (pin)
        return refuse_by(question, pin->rule);

    switch (mount->kind) {
    case MOUNT_PROC:
    case MOUNT_PTS:
        return VERDICT_NONE;
    case MOUNT_SCRATCH:
    case MOUNT_OVERLAY:
    case MOUNT_WRITE:
    case MOUNT_KEPT_HOME:
        if (kind <= ACCESS_OUTPUT || (mount->staged && (kind == ACCESS_METADATA || kind == ACCESS_MOVE_FROM)))
            return judge_owner(question, mount, &question->file.status);
        if (!moves || tidies || strcmp(mount->path, path) != 0)
            return VERDICT_NONE;
        break;
    case MOUNT_DEVICE:
        if (kind <= ACCESS_OUTPUT)
            return VERDICT_NONE;
        return refuse(question, "built-in", "a device can be used, but its node is never changed");
    default:
        /* A read-only mount stops no write into a FIFO. */
        if ((S_ISFIFO(mode) && kind <= ACCESS_OUTPUT && !question->classifier->landlock_abi) ||
            (tidies && mount->kind == MOUNT_SKELETON))
            return VERDICT_NONE;
    }
    return refuse_ungranted(question, moves ? question->parent : path);
}

/* It succeeds, but may show less than it would outside. */
static enum verdict note(const struct question *question, enum finding_kind kind)
{
    refuse(question, "", "");
    question->out->kind = kind;
    return VERDICT_REFUSED;
}

static enum verdict judge_present(const struct question *question, const struct ruled_path *mask)
{
    const struct plan *plan = question->plan;
    enum access_kind kind = question->access->kind;
    const struct mount *mount = plan_mount_at(plan, question->file.path);
    if (kind == ACCESS_READ && mount->lost_credential)
        return note(question, FINDING_FILTERED_COPY);
    /* Generated files and links are no mounts, but plain entries of their directory. */
    if (mount->kind == MOUNT_FILE || mount->kind == MOUNT_LINK)
        mount = plan_mount_at(plan, question->parent);

    /* With no cover, it has appeared on the host since the jail was built. */
    const struct rule *hidden =
        mount_is_grant(mount) && !(mask && mask->rule->copy) ? plan_hides(plan, question->file.path) : NULL;
    if (hidden)
        return deny_by(question, hidden);
    if (mask && mask->rule->copy && !is_in_place(question, mask))
        return deny_by(question, mask->rule);
    if (mask && mask->rule->is_secret && kind == ACCESS_READ)
        return note(question, FINDING_FILTERED_COPY);
    if (kind == ACCESS_CONNECT)
        return judge_socket(question, mount);
    if (question->access->lists && (mount->kind == MOUNT_SCRATCH || mount->kind == MOUNT_SKELETON))
        return note(question, FINDING_LISTING);
    if (kind < ACCESS_WRITE || (kind <= ACCESS_OUTPUT && S_ISDIR(question->file.status.st_mode)))
        return VERDICT_NONE;
    if (mask)
        return refuse_by_mask(question, mask);
    const struct rule *absent_name = plan_absent_name_above(plan, question->file.path);
    return absent_name ? deny_by(question, absent_name) : judge_change(question, mount);
}

/* In the jail's /proc, "self" is whoever asks, and the supervisor is nobody there. */
static void name_self(void *owner, const char *path, char target[PATH_MAX])
{
    const struct question *question = owner;
    if (strcmp(path, "/proc/self") == 0 || strcmp(path, "/proc/thread-self") == 0)
        snprintf(target, PATH_MAX, "%d", tracee_jail_pid(question->access->tid));
}

/* A cover does not stop a supervisor that is root, so there the plan is asked. */
static void note_barrier(void *owner, const char *directory, bool reached)
{
    struct question *question = owner;
    if (question->barrier[0])
        return;
    const struct ruled_path *mask = plan_mask_at(question->plan, directory);
    AUTO_FD int found = reached ? -1 : resolve_open(question->classifier->jail_root, directory);
    if ((mask && mask->rule->hides) || (!reached && found < 0))
        snprintf(question->barrier, sizeof question->barrier, "%s", directory);
}

static void pose(struct question *out, const struct classifier *classifier, const struct access *access)
{
    struct resolver resolver = {.root = classifier->jail_root,
                                .keep_last = keeps_last(access),
                                .on_link = name_self,
                                .on_climb = note_barrier,
                                .owner = out};
    out->classifier = classifier;
    out->plan = classifier->plan;
    out->access = access;
    out->barrier[0] = '\0';
    resolve_path(&out->file, &resolver, access->path);
    path_parent(out->parent, out->file.path);
}

void classify_resolve(struct resolved *out, const struct classifier *classifier, const struct access *access)
{
    struct question question;
    pose(&question, classifier, access);
    *out = question.file;
}

static enum verdict judge(const struct question *question)
{
    enum access_kind kind = question->access->kind;
    const char *name = path_name(question->access->path);
    /* The kernel lets nobody make, remove or move these two. */
    if (kind >= ACCESS_CREATE && (strcmp(name, ".") == 0 || strcmp(name, "..") == 0))
        return VERDICT_NONE;
    /* mkdir -p tries every directory on its way. */
    if (kind == ACCESS_CREATE && !question->file.error)
        return VERDICT_NONE;
    const struct ruled_path *mask = plan_mask_at(question->plan, question->file.path);
    if (mask && mask->rule->hides && question->file.error != ENOENT)
        return refuse_by_mask(question, mask);
    if (question->file.error)
        return question->file.error == ENOENT ? judge_absent(question) : VERDICT_NONE;
    return judge_present(question, mask);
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

enum verdict classify_access(const struct classifier *classifier, const struct access *access,
                             struct finding *out)
{
    struct question question;
    question.out = out;
    pose(&question, classifier, access);
    enum verdict verdict = judge(&question);
    if (verdict != VERDICT_NONE)
        return verdict;
    /* The file itself is not refused, but the way to it may be, or a script's interpreter. */
    struct access passage = {.kind = ACCESS_READ, .path = question.barrier, .tid = access->tid};
    char line[SCRIPT_LINE_SIZE];
    if (!question.barrier[0] && access->kind == ACCESS_EXEC && S_ISREG(question.file.status.st_mode)) {
        passage.kind = ACCESS_EXEC;
        passage.path = interpreter_of(line, classifier, question.file.path);
    }
    if (!passage.path || !passage.path[0])
        return VERDICT_NONE;
    struct question second;
    second.out = out;
    pose(&second, classifier, &passage);
    return judge(&second);
}
