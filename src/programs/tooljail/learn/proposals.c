/* From violations to proposals. */
#include "programs/tooljail/learn/proposals.h"

#include <string.h>
#include <sys/stat.h>

#include "lib/base/member.h"
#include "lib/base/path.h"
#include "sandbox/monitor/hint.h"

static bool is_stat(const json_t *violation)
{
    return member_is(violation, "boundary", "filesystem") && member_is(violation, "op", "stat");
}

static bool is_path_grant(enum proposal_kind kind)
{
    return kind == PROPOSAL_READ || kind == PROPOSAL_WRITE;
}

static struct proposal *find(const struct proposals *proposals, enum proposal_kind kind, const char *target)
{
    for (size_t i = 0; i < proposals->count; i++)
        if (proposals->items[i].kind == kind && strcmp(proposals->items[i].target, target) == 0)
            return &proposals->items[i];
    return NULL;
}

bool proposals_cover(const struct proposals *proposals, const struct proposal *proposal,
                     enum proposal_state state)
{
    for (size_t i = 0; i < proposals->count && is_path_grant(proposal->kind); i++) {
        const struct proposal *other = &proposals->items[i];
        if (other != proposal && other->state == state &&
            (other->kind == PROPOSAL_WRITE || other->kind == proposal->kind) &&
            path_within(proposal->target, other->target))
            return true;
    }
    return false;
}

static bool is_open(const struct proposals *proposals, enum proposal_kind kind, const char *path)
{
    return proposals_cover(proposals, &(struct proposal){.kind = kind, .target = path}, PROPOSAL_OPEN);
}

/* A grant follows links, so both the name and where it leads must pass. */
static const char *check_path(const struct proposals *proposals, struct proposal *proposal)
{
    const struct denylist *denylist = proposals->denylist;
    const struct path_queries *queries = &proposals->queries;
    bool writes = proposal->kind == PROPOSAL_WRITE;
    if (strpbrk(proposal->target, "\r\n"))
        return "a policy cannot name a path with a line break";
    struct path_info info = queries->stat_path(queries->owner, proposal->target);
    proposal->directory = S_ISDIR(info.type);
    proposal->real = strcmp(info.real, proposal->target) != 0 ? info.real : NULL;
    const char *reason = denylist_check_grant(denylist, proposal->target, proposal->directory, writes);
    if (reason || info.denial)
        return reason ? reason : info.denial;
    if (!proposal->directory && !S_ISREG(info.type))
        return info.type ? "it is a socket, a pipe or a device" : "the host has no such path";
    if (proposal->real &&
        (reason = denylist_check_grant(denylist, proposal->real, proposal->directory, writes)))
        return arena_printf(denylist->arena, "it leads to %s, and %s", proposal->real, reason);
    return proposal->directory ? queries->search(queries->owner, info.real, writes) : NULL;
}

/* These return why there is no proposal, or NULL if there is one. HINT is the violation's. */

static const char *propose_path(struct proposals *proposals, struct proposal wanted, const char *hint)
{
    struct arena *arena = proposals->denylist->arena;
    if (is_open(proposals, wanted.kind, wanted.target))
        return hint;
    const struct proposal *known = find(proposals, wanted.kind, wanted.target);
    if (known && known->state != PROPOSAL_DROPPED)
        return NULL;
    const char *reason = check_path(proposals, &wanted);
    if (reason)
        return arena_printf(arena, "%s is never proposed: %s", wanted.target, reason);
    wanted.target = arena_copy(arena, wanted.target);
    LIST_ADD(arena, proposals, wanted);
    return NULL;
}

/*
 * "write" may mean to change, make, move or remove. Try the narrowest grant that could do; if it does not,
 * the next round is refused again. `mkdir -p` needs only to see a directory that exists.
 */
static const char *propose_write(struct proposals *proposals, struct proposal wanted, const char *hint)
{
    char parent[PATH_MAX];
    struct path_info info = proposals->queries.stat_path(proposals->queries.owner, wanted.target);
    wanted.kind = PROPOSAL_WRITE;
    if (!info.type || is_open(proposals, PROPOSAL_WRITE, wanted.target))
        wanted.target = path_parent(parent, wanted.target);
    else if (S_ISDIR(info.type) && !is_open(proposals, PROPOSAL_READ, wanted.target))
        wanted.kind = PROPOSAL_READ;
    return propose_path(proposals, wanted, hint);
}

/* A runtime asks for its packages one by one, a round each. The file stays, in case the whole is declined. */
static const char *propose_read(struct proposals *proposals, struct proposal wanted, const char *hint)
{
    const struct denylist *denylist = proposals->denylist;
    struct proposal whole = wanted;
    char *collection = arena_copy(denylist->arena, wanted.target);
    hint_widen_to_collection(collection, denylist->home, denylist->workdir);
    whole.target = collection;
    const char *reason = propose_path(proposals, wanted, hint);
    if (reason || find(proposals, PROPOSAL_READ, collection))
        return reason;
    reason = check_path(proposals, &whole);
    whole.state = reason ? PROPOSAL_DROPPED : PROPOSAL_WANTED;
    LIST_ADD(denylist->arena, proposals, whole);
    return reason ? arena_printf(denylist->arena, "%s is never proposed: %s", collection, reason) : NULL;
}

static bool knows_a_port(const struct proposals *proposals, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < proposals->count; i++) {
        const struct proposal *other = &proposals->items[i];
        if (other->kind == PROPOSAL_HOST && !strncmp(other->target, name, length) &&
            other->target[length] == ':')
            return true;
    }
    return false;
}

static const char *propose_host(struct proposals *proposals, struct proposal wanted, const char *hint)
{
    static const char unlisted[] = "allow it with --allow-net ";
    struct arena *arena = proposals->denylist->arena;
    struct network_rule rule;
    struct error ignored;
    char text[NETWORK_RULE_SIZE];
    /* Only the hint tells a missing rule from a forged SNI, UDP, or a name with a private address. */
    if (strncmp(hint, unlisted, strlen(unlisted)) != 0)
        return hint;
    bool lookup = wanted.kind == PROPOSAL_LOOKUP;
    if (network_rule_parse(&rule, arena, wanted.target, &ignored) < 0 || rule.last_port ||
        (lookup ? rule.port || rule.kind == NETWORK_RANGE : !rule.port))
        return "never proposed: it is not one host";
    const char *reason = denylist_check_host(&rule);
    if (reason)
        return arena_printf(arena, "never proposed: %s", reason);
    wanted.target = arena_copy(arena, network_rule_format(text, &rule));
    const struct proposal *known = find(proposals, wanted.kind, wanted.target);
    if (!known)
        LIST_ADD(arena, proposals, wanted);
    else if (known->state == PROPOSAL_DROPPED && !knows_a_port(proposals, wanted.target))
        return "no connection followed the lookup, so no port is known";
    return known && known->state == PROPOSAL_OPEN ? hint : NULL;
}

static const char *propose(struct proposals *proposals, const json_t *violation, const char *cause)
{
    const char *hint = member_text(violation, "hint");
    struct proposal wanted = {.kind = PROPOSAL_READ,
                              .target = member_text(violation, "target"),
                              .cause = cause,
                              .guess = is_stat(violation)};
    char parent[PATH_MAX];
    bool is_path = wanted.target[0] == '/' && strlen(wanted.target) < PATH_MAX;
    if (member_is(violation, "boundary", "filesystem") && is_path) {
        bool writes = member_is(violation, "op", "write");
        /* The command itself. The jail's PATH keeps a directory only if that is granted whole. */
        if (proposals->command_is_on_path && member_is(violation, "op", "exec") &&
            member_is(violation, "program", ""))
            wanted.target = path_parent(parent, wanted.target);
        if (writes && member_is(violation, "rule", "filesystem.write"))
            return propose_write(proposals, wanted, hint);
        if (!writes && member_is(violation, "rule", "filesystem.read"))
            return propose_read(proposals, wanted, hint);
    } else if (member_is(violation, "boundary", "network") && is_path) {
        return "never proposed: a Unix socket leads to a program outside the jail";
    } else if (member_is(violation, "rule", "network.allow")) {
        wanted.kind = member_is(violation, "op", "resolve") ? PROPOSAL_LOOKUP : PROPOSAL_HOST;
        return propose_host(proposals, wanted, hint);
    }
    return arena_printf(proposals->denylist->arena, "never proposed: %s", hint);
}

static bool is_file_in(const struct proposal *file, enum proposal_kind kind, const char *directory)
{
    char parent[PATH_MAX];
    return file->kind == kind && !file->directory &&
           (file->state == PROPOSAL_WANTED || file->state == PROPOSAL_OPEN) &&
           strcmp(path_parent(parent, file->target), directory) == 0;
}

/* Two files in one directory also propose the directory. They stay, in case it is declined. */
static void propose_parent(struct proposals *proposals, size_t index)
{
    struct arena *arena = proposals->denylist->arena;
    struct proposal file = proposals->items[index];
    char parent[PATH_MAX];
    if (!is_path_grant(file.kind) || file.directory ||
        find(proposals, file.kind, path_parent(parent, file.target)))
        return;
    for (size_t i = 0; i < index; i++) {
        if (!is_file_in(&proposals->items[i], file.kind, parent))
            continue;
        struct proposal folded = {.kind = file.kind,
                                  .target = arena_copy(arena, parent),
                                  .cause =
                                      arena_printf(arena, "%s, and more there", proposals->items[i].cause)};
        folded.state = check_path(proposals, &folded) ? PROPOSAL_DROPPED : PROPOSAL_WANTED;
        LIST_ADD(arena, proposals, folded);
        return;
    }
}

static void add_violation(struct proposals *proposals, const json_t *violation)
{
    struct arena *arena = proposals->denylist->arena;
    const char *program = member_text(violation, "program");
    const char *op = member_text(violation, "op");
    if (is_stat(violation))
        op = "a guess, as the command failed: stat";
    else if (member_is(violation, "boundary", "resource"))
        op = "the limit on";
    else if (member_is(violation, "boundary", "syscall"))
        op = "syscall";
    const char *cause = arena_printf(arena, "%s %s%s%s", op, member_text(violation, "target"),
                                     *program ? " by " : "", program);
    const char *reason = propose(proposals, violation, cause);
    if (reason)
        LIST_ADD(arena, &proposals->notes, arena_printf(arena, "%s: %s", cause, reason));
}

/* Node tries each node_modules from the nearest outwards, so it tried this one only as a fallback. */
static bool is_fallback(const json_t *violations, size_t index)
{
    char outer[PATH_MAX];
    const char *target = member_text(json_array_get(violations, index), "target");
    if (strlen(target) >= PATH_MAX || target[0] != '/' || strcmp(path_name(target), "node_modules") != 0)
        return false;
    path_parent(outer, target);
    for (size_t i = 0; i < index; i++) {
        const char *earlier = member_text(json_array_get(violations, i), "target");
        if (path_within(earlier, outer) && !path_within(earlier, target) &&
            strcmp(path_name(earlier), "node_modules") == 0)
            return true;
    }
    return false;
}

/*
 * Tools stat much that they do not need, but cc and make never open what a stat did not find. The latest stat
 * is the likeliest cause of a failure. Each try doubles the guesses, to keep the rounds few.
 */
static void guess(struct proposals *proposals, const json_t *violations)
{
    size_t limit = proposals->count + 1;
    for (size_t i = proposals->count; i-- > 0 && proposals->items[i].guess;)
        limit++;
    for (size_t i = json_array_size(violations); i-- > 0 && proposals->count < limit;)
        if (is_stat(json_array_get(violations, i)) && !is_fallback(violations, i))
            add_violation(proposals, json_array_get(violations, i));
}

size_t proposals_add_violations(struct proposals *proposals, const json_t *violations, bool failed)
{
    size_t known = proposals->count, refused = 0;
    for (size_t i = 0; i < known; i++)
        if (proposals->items[i].kind == PROPOSAL_LOOKUP && proposals->items[i].state == PROPOSAL_OPEN)
            proposals->items[i].state = PROPOSAL_DROPPED;
    proposals->notes = (struct string_list){0};
    for (size_t i = 0; i < json_array_size(violations); i++) {
        if (!is_stat(json_array_get(violations, i))) {
            add_violation(proposals, json_array_get(violations, i));
            refused++;
        }
    }
    for (size_t i = known, count = proposals->count; i < count; i++)
        propose_parent(proposals, i);
    if (failed && proposals->count == known)
        guess(proposals, violations);
    return refused;
}

void proposals_withdraw_guesses(struct proposals *proposals)
{
    struct arena *arena = proposals->denylist->arena;
    for (size_t i = proposals->count; i-- > 0 && proposals->items[i].guess;) {
        struct proposal *guessed = &proposals->items[i];
        if (guessed->state != PROPOSAL_OPEN)
            continue;
        guessed->state = PROPOSAL_DROPPED;
        LIST_ADD(arena, &proposals->notes,
                 arena_printf(arena, "%s: it failed with that too", guessed->cause));
    }
}

struct proposal *proposals_next(const struct proposals *proposals)
{
    for (size_t i = 0; i < proposals->count; i++) {
        struct proposal *proposal = &proposals->items[i];
        if (proposal->state == PROPOSAL_WANTED && !proposals_cover(proposals, proposal, PROPOSAL_OPEN) &&
            !proposals_cover(proposals, proposal, PROPOSAL_WANTED))
            return proposal;
    }
    return NULL;
}
