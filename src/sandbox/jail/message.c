/* Encodes a jail and a command for init. init/spec.c reads the fields in the same order. */
#include "sandbox/jail/message.h"

#include <string.h>

#include "lib/base/path.h"
#include "sandbox/jail/landlock.h"

static void add_number(struct buffer *out, uint64_t number)
{
    buffer_add(out, &number, sizeof number);
}

static void add_blob(struct buffer *out, const void *bytes, size_t length)
{
    add_number(out, length);
    if (length)
        buffer_add(out, bytes, length);
    buffer_add(out, "", 1);
}

/* NULL is sent as "". */
static void add_text(struct buffer *out, const char *text)
{
    add_blob(out, text, text ? strlen(text) : 0);
}

static void add_optional_text(struct buffer *out, const char *text)
{
    add_number(out, text != NULL);
    if (text)
        add_text(out, text);
}

static const enum init_mount_kind init_kinds[] = {
    [MOUNT_LINK] = INIT_MOUNT_LINK,      [MOUNT_SKELETON] = INIT_MOUNT_SKELETON,
    [MOUNT_FILE] = INIT_MOUNT_FILE,      [MOUNT_SCRATCH] = INIT_MOUNT_SCRATCH,
    [MOUNT_READ] = INIT_MOUNT_BIND,      [MOUNT_OVERLAY] = INIT_MOUNT_OVERLAY,
    [MOUNT_WRITE] = INIT_MOUNT_BIND,     [MOUNT_DEVICE] = INIT_MOUNT_BIND,
    [MOUNT_KEPT_HOME] = INIT_MOUNT_BIND, [MOUNT_PROC] = INIT_MOUNT_PROC,
    [MOUNT_PTS] = INIT_MOUNT_PTS,
};

static void add_mount(struct buffer *out, const struct jail_config *config, const struct mount *mount)
{
    const struct plan *plan = config->plan;
    char name[32];
    bool owner_only = strcmp(mount->path, plan->home) == 0 || strcmp(mount->path, plan->workdir) == 0 ||
                      path_within(mount->path, "/run/user");
    add_text(out, mount->path);
    add_number(out, mount->staged ? INIT_MOUNT_STAGED : init_kinds[mount->kind]);
    if (mount->kind == MOUNT_FILE)
        add_blob(out, mount->source, mount->size);
    else
        add_text(out, mount->source);
    add_text(out, plan_scratch_name(name, mount));
    add_number(out, mount->type);
    add_number(out, mount->device);
    add_number(out, mount->inode);
    add_number(out, mount->kind == MOUNT_WRITE || mount->kind == MOUNT_KEPT_HOME);
    add_number(out, mount->kind == MOUNT_DEVICE);
    add_number(out, owner_only);
    add_number(out, mount->optional);
    add_number(out, mount->make_point);
    add_number(out, landlock_rights_of(mount) & landlock_handled_rights(config->landlock_abi));
}

static void add_masks(struct buffer *out, const struct ruled_paths *list, bool has_copies)
{
    add_number(out, list->count);
    for (size_t i = 0; i < list->count; i++) {
        const struct ruled_path *item = &list->items[i];
        const char *copy = has_copies ? item->rule->copy : NULL;
        char name[32];
        add_text(out, item->path);
        add_text(out, item->rule->key);
        add_number(out, item->rule->hides);
        add_optional_text(out, copy);
        if (copy)
            add_text(out, plan_copy_name(name, item));
    }
}

/* Returns how many leading bits it has left out. */
static unsigned add_address(struct buffer *out, struct address address)
{
    bool is_ipv6 = address_family(address) == AF_INET6;
    unsigned skipped = is_ipv6 ? 0 : ADDRESS_IPV4_OFFSET;
    add_number(out, is_ipv6);
    add_blob(out, address.bytes + skipped / 8, sizeof address.bytes - skipped / 8);
    return skipped;
}

static void add_socket(struct buffer *out, enum init_socket_kind kind, struct endpoint at)
{
    add_number(out, kind);
    add_address(out, at.address);
    add_number(out, at.port);
}

/* The sockets are in the order that network_plan.h gives. */
static void add_network(struct buffer *out, const struct network_plan *plan)
{
    const struct endpoint any_ipv4 = {address_any(AF_INET), 0}, any_ipv6 = {address_any(AF_INET6), 0};
    add_number(out, plan->routes.count);
    for (size_t i = 0; i < plan->routes.count; i++) {
        unsigned skipped = add_address(out, plan->routes.items[i].first);
        add_number(out, plan->routes.items[i].bits - skipped);
    }
    add_number(out, plan->socket_count);
    add_socket(out, INIT_SOCKET_DNS, (struct endpoint){NETWORK_RESOLVER_ADDRESS, NETWORK_DNS_PORT});
    add_socket(out, INIT_SOCKET_DIAG, any_ipv4);
    for (size_t i = 0; i < plan->listeners.count; i++)
        add_socket(out, INIT_SOCKET_LISTENER, plan->listeners.items[i]);
    if (plan->relays) {
        add_socket(out, INIT_SOCKET_SYNS, any_ipv4);
        add_socket(out, INIT_SOCKET_SYNS, any_ipv6);
        add_socket(out, INIT_SOCKET_DIAG, any_ipv4);
    }
    if (plan->publishes || plan->grows)
        add_socket(out, plan->grows ? INIT_SOCKET_SESSION : INIT_SOCKET_PUBLISH, any_ipv4);
}

void message_encode_jail(struct buffer *out, const struct jail_config *config)
{
    const struct plan *plan = config->plan;
    const struct mount *home = plan_mount_at(plan, plan->home);
    add_text(out, plan->hostname);
    add_text(out, plan->workdir);
    add_optional_text(out, config->layers);
    add_optional_text(out, home->kind == MOUNT_KEPT_HOME ? home->source : NULL);
    add_number(out, plan->scratch_size);
    add_number(out, plan->mode == WORKDIR_READ);
    add_number(out, config->seeded);
    add_number(out, config->reviews);
    add_number(out, landlock_handled_rights(config->landlock_abi));
    add_number(out, landlock_scopes(config->landlock_abi));
    add_number(out, plan->mounts.count);
    for (size_t i = 0; i < plan->mounts.count; i++)
        add_mount(out, config, &plan->mounts.items[i]);
    add_masks(out, &plan->masks, true);
    add_masks(out, &plan->pins, false);
    add_network(out, config->network);
    add_number(out, config->is_session);
}

void message_encode_update(struct buffer *out, const struct jail_update *update)
{
    add_masks(out, &update->masks, true);
    add_masks(out, &update->pins, false);
    add_masks(out, &update->stricter, true);
    add_masks(out, &update->stale, false);
}

static void add_texts(struct buffer *out, char *const *texts)
{
    size_t count = 0;
    while (texts[count])
        count++;
    add_number(out, count);
    for (size_t i = 0; i < count; i++)
        add_text(out, texts[i]);
}

void message_encode_program(struct buffer *out, const struct jail_command *command)
{
    add_texts(out, command->argv);
    add_texts(out, command->environment);
    add_text(out, command->cwd);
    for (size_t i = 0; i < COUNT(command->stdio); i++)
        add_number(out, command->stdio[i] >= 0);
    add_number(out, command->processes);
    add_number(out, command->open_files);
}

void message_encode_confinement(struct buffer *out, const struct jail_terminal *terminal,
                                const struct policy *policy, const struct filter_programs *filter)
{
    add_number(out, terminal != NULL);
    if (terminal)
        add_blob(out, terminal, sizeof *terminal);
    add_number(out, policy->seed.given);
    add_blob(out, filter->allowlist.data, filter->allowlist.length);
    add_blob(out, filter->rules.data, filter->rules.length);
    add_number(out, filter->listens);
    add_blob(out, filter->fallback.data, filter->fallback.length);
    add_optional_text(out, filter_listener_need(policy));
}

void message_encode_command(struct buffer *out, const struct jail_command *command,
                            const struct filter_programs *filter)
{
    message_encode_program(out, command);
    message_encode_confinement(out, command->terminal, command->filter.policy, filter);
}
