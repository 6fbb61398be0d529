/* Loads the seccomp filters into the calling process. */
#include "sandbox/init/filter.h"

#include <errno.h>
#include <seccomp.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/seccomp/filter_compile.h"

static int load(const struct sock_fprog *program, unsigned long flags)
{
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, program);
}

static struct sock_fprog program_in(const struct buffer *buffer)
{
    return (struct sock_fprog){(unsigned short)(buffer->length / sizeof(struct sock_filter)),
                               (void *)buffer->data};
}

static struct string_list texts(struct arena *arena, const struct entry_list *entries)
{
    struct string_list list = {0};
    for (size_t i = 0; i < entries->count; i++)
        LIST_ADD(arena, &list, entries->items[i].text);
    return list;
}

static bool all_listed(const struct entry_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (!syscalls_listed(syscalls_allowed, list->items[i].text) &&
            !syscalls_listed(syscalls_refused, list->items[i].text))
            return false;
    return true;
}

bool filter_allowlist_suits(const struct syscall_policy *policy)
{
    return all_listed(&policy->allow) && all_listed(&policy->deny);
}

static int load_allowlist(struct sock_fprog program, struct error *err)
{
    return load(&program, 0) < 0 ? error_set(err, errno, "load the allowlist") : 0;
}

int filter_load_standard_allowlist(struct error *err)
{
    return load_allowlist(filter_standard_allowlist, err);
}

static int load_own_allowlist(const struct filter_options *options, struct error *err)
{
    AUTO_BUFFER struct buffer compiled = {0};
    return filter_compile_allowlist(&compiled, options, err) < 0 ? -1
                                                                 : load_allowlist(program_in(&compiled), err);
}

/*
 * Puts a test before PROGRAM, whose jumps are relative, which spares compiling one. It needs no check of the
 * ABI: every call of another goes to the listener anyway, to be refused.
 */
static struct sock_fprog with_sysinfo_trap(struct arena *arena, struct sock_fprog program)
{
    static const struct sock_filter trap[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sysinfo, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    size_t size = program.len * sizeof *program.filter;
    struct sock_filter *both = arena_alloc(arena, sizeof trap + size);
    memcpy(mempcpy(both, trap, sizeof trap), program.filter, size);
    return (struct sock_fprog){(unsigned short)(COUNT(trap) + program.len), both};
}

static int load_rules(const struct filter_options *options, bool traps_sysinfo, struct filter_memory *memory,
                      int *listener, struct error *err)
{
    struct sock_fprog program =
        filter_standard_rules[options->watches_directories][options->host_root][options->level];
    if (options->allow.count || options->deny.count || options->seeded || options->also_watched) {
        memory->program.length = 0;
        if (filter_compile_rules(&memory->program, options, err) < 0)
            return -1;
        program = program_in(&memory->program);
    }
    if (traps_sysinfo)
        program = with_sysinfo_trap(&memory->arena, program);
    /* Once the observer has a call in hand, only a fatal signal interrupts it. */
    bool listens = options->level != WATCH_NOTHING;
    int fd = load(&program,
                  listens ? SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV : 0);
    *listener = listens ? fd : -1;
    return fd < 0 ? error_set(err, errno, "load the rules") : 0;
}

/*
 * Adds the KINDS of call that the level leaves out. Past WATCH_WRITES that is every open, and a standard
 * filter which traps a little more spares compiling one.
 */
static void add_kinds(struct filter_options *options, unsigned kinds)
{
    if (options->level < WATCH_NETWORK)
        return;
    enum watch_level enough = options->level;
    for (const struct watched_call *call = syscalls_watched; call->name; call++)
        if (kinds & 1U << call->kind)
            enough = MAX(enough, syscalls_level(call));
    if (enough > WATCH_WRITES)
        options->level = enough;
    else if (enough > options->level)
        options->also_watched = kinds;
}

int filter_load(const struct filter_request *request, struct filter_memory *memory, int *listener,
                struct error *err)
{
    bool can_watch = request->level >= WATCH_NETWORK;
    enum watch_level level = can_watch ? MAX(request->level, request->traps.level) : request->level;
    struct filter_options options = {
        .architecture = seccomp_arch_native(),
        .level = level,
        .watches_directories = can_watch && request->traps.directories,
        .host_root = request->host_root,
        .allow = texts(&memory->arena, &request->policy->allow),
        .deny = texts(&memory->arena, &request->policy->deny),
        .seeded = request->seeded,
    };
    add_kinds(&options, request->also_watched);
    if (!request->has_allowlist && load_own_allowlist(&options, err) < 0)
        return -1;
    if (load_rules(&options, can_watch && request->traps.sysinfo, memory, listener, err) == 0)
        return 0;
    if (err->code != EBUSY)
        return -1;
    if (request->needs_listener || request->seeded)
        return error_set(err, 0,
                         "the policy %s, but a parent process already has a seccomp listener, and "
                         "the kernel allows only one; run tooljail outside that parent",
                         request->seeded ? "has a seed" : "requires audit");
    options.level = WATCH_NOTHING;
    options.also_watched = 0;
    options.watches_directories = false;
    return load_rules(&options, false, memory, listener, err);
}
