/* Chooses a command's seccomp filters, and compiles those that the build has not. */
#include "sandbox/jail/filter.h"

#include <errno.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/seccomp/filter_compile.h"
#include "sandbox/seccomp/filter_standard.h"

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

int filter_load_standard_allowlist(struct error *err)
{
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter_standard_allowlist) < 0)
        return error_set(err, errno, "load the allowlist");
    return 0;
}

const char *filter_listener_need(const struct policy *policy)
{
    if (policy->seed.given)
        return "has a seed";
    return policy->require & REQUIRE_AUDIT ? "requires audit" : NULL;
}

/*
 * It goes before the rules, whose jumps are relative, which spares compiling them. It needs no check of the
 * ABI: every call of another goes to the listener anyway, to be refused.
 */
static void add_trap(struct buffer *out, unsigned number)
{
    const struct sock_filter trap[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    buffer_add(out, trap, sizeof trap);
}

static int add_rules(struct buffer *out, const struct filter_options *options, struct error *err)
{
    if (options->allow.count || options->deny.count || options->seeded || options->also_watched)
        return filter_compile_rules(out, options, err);
    const struct sock_fprog *standard =
        &filter_standard_rules[options->watches_directories][options->host_root][options->level];
    buffer_add(out, standard->filter, standard->len * sizeof *standard->filter);
    return 0;
}

/*
 * Adds the KINDS of call that the level leaves out. Where that is every open, a standard filter which traps a
 * little more spares compiling one.
 */
static void add_kinds(struct filter_options *options, unsigned kinds)
{
    enum watch_level enough = options->level;
    for (const struct watched_call *call = syscalls_watched; call->name; call++)
        if (kinds & 1U << call->kind)
            enough = watch_union(enough, syscalls_level(call));
    if (watch_traps_reads(enough))
        options->level = enough;
    else if (enough != options->level)
        options->also_watched = kinds;
}

bool filter_needs_reads(const struct filter_request *request)
{
    struct filter_options options = {.level = request->traps.level};
    add_kinds(&options, request->also_watched);
    return watch_traps_reads(options.level);
}

int filter_choose(struct filter_programs *out, const struct filter_request *request, enum watch_level level,
                  struct error *err)
{
    const struct policy *policy = request->policy;
    AUTO_ARENA struct arena arena = {0};
    struct filter_options options = {.architecture = seccomp_arch_native(),
                                     .level = WATCH_NOTHING,
                                     .host_root = request->host_root,
                                     .allow = texts(&arena, &policy->syscalls.allow),
                                     .deny = texts(&arena, &policy->syscalls.deny),
                                     .seeded = policy->seed.given};
    if (!filter_allowlist_suits(&policy->syscalls) &&
        filter_compile_allowlist(&out->allowlist, &options, err) < 0)
        return -1;
    /* An ancestor can have a listener only if this process is under a filter. */
    bool may_fall_back = !filter_listener_need(policy) && prctl(PR_GET_SECCOMP) != 0;
    if (may_fall_back && add_rules(&out->fallback, &options, err) < 0)
        return -1;
    options.level = level;
    if (watch_traps_network(level)) {
        options.level = watch_union(request->hears_reads ? WATCH_WRITES : level, request->traps.level);
        options.watches_directories = request->traps.directories;
        add_kinds(&options, request->also_watched);
        if (request->traps.sysinfo)
            add_trap(&out->rules, SYS_sysinfo);
        if (request->traps.tripwire) {
            add_trap(&out->rules, SYS_fstatfs);
            add_trap(&out->rules, SYS_inotify_add_watch);
        }
    }
    out->listens = level != WATCH_NOTHING;
    return add_rules(&out->rules, &options, err);
}

void filter_programs_free(struct filter_programs *programs)
{
    buffer_free(&programs->allowlist);
    buffer_free(&programs->rules);
    buffer_free(&programs->fallback);
}
