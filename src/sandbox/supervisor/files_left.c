/* Saves the files that the tool left in the jail's private directories, and adds notices of them. */
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "sandbox/staging/leftovers.h"
#include "sandbox/supervisor/supervisor.h"

enum {
    PATHS_LISTED = 20,
    PATHS_IN_MESSAGE = 3
};

enum group_kind {
    GROUP_LOST,
    GROUP_PRIVATE,
    GROUP_SETTINGS,
    GROUP_OVERLAY,
    GROUP_KINDS
};

/* The paths of one notice. */
struct group {
    struct string_list paths;
    size_t count;
    const char *detail; /* of the first: why it is lost, or its overlay */
};

struct left_groups {
    const struct plan *plan;
    struct arena arena;
    struct group groups[GROUP_KINDS];
};

static enum group_kind kind_of(const struct plan *plan, const struct mount *mount, const char *path)
{
    if (mount->kind == MOUNT_OVERLAY)
        return GROUP_OVERLAY;
    return plan_mount_at(plan, path)->kind == MOUNT_FILE ? GROUP_SETTINGS : GROUP_PRIVATE;
}

static void on_found(void *owner, const struct mount *mount, const char *path, const struct error *lost)
{
    struct left_groups *found = owner;
    struct group *group = &found->groups[lost ? GROUP_LOST : kind_of(found->plan, mount, path)];
    if (group->count == 0)
        group->detail = lost ? arena_copy(&found->arena, lost->message) : mount->path;
    if (group->count++ < PATHS_LISTED)
        LIST_ADD(&found->arena, &group->paths, arena_copy(&found->arena, path));
}

static void add_paths(struct buffer *out, const struct group *group)
{
    for (size_t i = 0; i < group->paths.count && i < PATHS_IN_MESSAGE; i++)
        buffer_printf(out, "%s%.300s", i ? ", " : "", group->paths.items[i]);
    if (group->count > PATHS_IN_MESSAGE)
        buffer_printf(out, " and %zu more", group->count - PATHS_IN_MESSAGE);
}

static void describe(struct buffer *out, enum group_kind kind, const struct group *group,
                     const char *saved_in, bool is_session)
{
    const char *life = is_session ? "session" : "call";
    bool is_one = group->count == 1;
    if (kind == GROUP_SETTINGS || kind == GROUP_OVERLAY)
        buffer_add_text(out, "the change to ");
    add_paths(out, group);
    if (kind == GROUP_LOST) {
        buffer_printf(out, " did not outlast the %s, and could not be kept whole: %s", life, group->detail);
        if (saved_in)
            buffer_printf(out, "; what could be is in %s", saved_in);
    } else if (kind == GROUP_PRIVATE) {
        buffer_printf(out,
                      " %s not outlast the %s; %s kept in %s for %d days. Put what a later %s needs in the "
                      "workdir, or in a place granted with --write or --home%s",
                      is_one ? "does" : "do", life, is_one ? "it is" : "they are", saved_in,
                      LEFTOVER_KEEP_DAYS, life, is_session ? "" : "; or use --session");
    } else {
        buffer_printf(out,
                      " does not outlast the %s, as the jail has a copy; what was written is kept in %s "
                      "for %d days. ",
                      life, saved_in, LEFTOVER_KEEP_DAYS);
        buffer_add_text(out, "Make the change outside the jail");
    }
    if (kind == GROUP_OVERLAY) {
        buffer_add_text(out, ", or allow it with --write ");
        text_add_shell_word(out, group->detail);
    }
}

void files_left_keep(struct supervisor *supervisor)
{
    const struct jail *jail = supervisor->sandbox->jail;
    struct leftover_store store = {supervisor->sandbox->request->caller->state, supervisor->result->id,
                                   LEFTOVER_STORE_CLOSED};
    struct left_groups found = {.plan = &supervisor->sandbox->plan};
    leftovers_save(
        &(struct leftovers_request){.plan = &supervisor->sandbox->plan,
                                    .scratch = jail->handles[JAIL_SCRATCH],
                                    .moves = watch_traps_writes(jail->level) ? &supervisor->moves : NULL,
                                    .store = &store,
                                    .found = on_found,
                                    .owner = &found});
    for (enum group_kind kind = 0; kind < GROUP_KINDS; kind++) {
        struct group *group = &found.groups[kind];
        AUTO_BUFFER struct buffer message = {0};
        if (group->count == 0)
            continue;
        PATH_SORT(group->paths);
        describe(&message, kind, group, store.path, supervisor->sandbox->request->is_session);
        notices_add(
            &supervisor->result->notices,
            &(struct notice){.kind = "files_left", .message = buffer_text(&message), .paths = group->paths});
    }
    arena_free(&found.arena);
    leftover_store_close(&store);
}
