/* Compiles the two seccomp filters with libseccomp. */
#include "sandbox/seccomp/filter_compile.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"

#define NEW_NAMESPACES                                                                                       \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS |               \
     CLONE_NEWCGROUP)

struct filter_compiler {
    scmp_filter_ctx context;
    const struct filter_options *options;
    uint32_t refuse; /* the action: the observer's EPERM, or the filter's own */
    int error;       /* the first */
};

/* A test with no operator is absent. A rule has a second only if it has a first. */
static const struct scmp_arg_cmp always = {0};

static struct scmp_arg_cmp test(unsigned argument, enum scmp_compare operator, uint64_t value)
{
    return (struct scmp_arg_cmp){.arg = argument - 1, .op = operator, .datum_a = value };
}

static struct scmp_arg_cmp masked(unsigned argument, uint64_t mask, uint64_t value)
{
    return (struct scmp_arg_cmp){
        .arg = argument - 1, .op = SCMP_CMP_MASKED_EQ, .datum_a = mask, .datum_b = value};
}

/* A call that this architecture lacks, or that libseccomp is too old to name, stays at ENOSYS. */
static void add(struct filter_compiler *compiler, uint32_t action, const char *name,
                struct scmp_arg_cmp first, struct scmp_arg_cmp second)
{
    if (compiler->error || seccomp_syscall_resolve_name_arch(compiler->options->architecture, name) < 0)
        return;
    struct scmp_arg_cmp tests[] = {first, second};
    unsigned count = (first.op ? 1U : 0U) + (second.op ? 1U : 0U);
    compiler->error =
        -seccomp_rule_add_array(compiler->context, action, seccomp_syscall_resolve_name(name), count, tests);
}

/* `syscalls.deny` has a rule of its own for the whole call. */
static void add_unless_denied(struct filter_compiler *compiler, uint32_t action, const char *name,
                              struct scmp_arg_cmp first, struct scmp_arg_cmp second)
{
    if (!string_list_has(&compiler->options->deny, name))
        add(compiler, action, name, first, second);
}

static void add_for_each_bit(struct filter_compiler *compiler, uint32_t action, const char *name,
                             unsigned argument, uint64_t bits, struct scmp_arg_cmp also)
{
    for (uint64_t bit = 1; bit && bit <= bits; bit <<= 1)
        if (bits & bit)
            add_unless_denied(compiler, action, name, masked(argument, bit, bit), also);
}

static void refuse(struct filter_compiler *compiler, const char *name, struct scmp_arg_cmp first,
                   struct scmp_arg_cmp second)
{
    if (!string_list_has(&compiler->options->allow, name))
        add_unless_denied(compiler, compiler->refuse, name, first, second);
}

static void refuse_name(struct filter_compiler *compiler, const char *name)
{
    refuse(compiler, name, always, always);
}

static void allow_name(struct filter_compiler *compiler, const char *name)
{
    add(compiler, SCMP_ACT_ALLOW, name, always, always);
}

static void for_each_name(struct filter_compiler *compiler, const char *list,
                          void (*use)(struct filter_compiler *, const char *))
{
    AUTO_ARENA struct arena arena = {0};
    char *rest = arena_copy(&arena, list);
    for (const char *name; (name = strsep(&rest, " "));)
        if (*name)
            use(compiler, name);
}

static void refuse_arguments(struct filter_compiler *compiler)
{
    for (uint64_t bit = 1; bit <= NEW_NAMESPACES; bit <<= 1) {
        if (bit & NEW_NAMESPACES)
            refuse(compiler, "clone", masked(1, bit, bit), always);
        if (bit & (NEW_NAMESPACES | CLONE_NEWTIME))
            refuse(compiler, "unshare", masked(1, bit, bit), always);
    }

    /* These push input into a terminal. The kernel reads only 32 bits of the request. */
    refuse(compiler, "ioctl", masked(2, UINT32_MAX, TIOCSTI), always);
    refuse(compiler, "ioctl", masked(2, UINT32_MAX, TIOCLINUX), always);

    /* These compare all 64 bits, so junk in the upper half makes a value too large, and refused. */
    for (uint64_t family = 0; family < AF_NETLINK; family++)
        if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
            refuse(compiler, "socket", test(1, SCMP_CMP_EQ, family), always);
    refuse(compiler, "socket", test(1, SCMP_CMP_EQ, AF_NETLINK), test(3, SCMP_CMP_NE, NETLINK_ROUTE));
    refuse(compiler, "socket", test(1, SCMP_CMP_GT, AF_NETLINK), always);
    refuse(compiler, "socketpair", test(1, SCMP_CMP_NE, AF_UNIX), always);

    /* Were the observer gone, a listener of the tool's own could let refused calls continue. */
    add_for_each_bit(compiler, SCMP_ACT_ERRNO(EPERM), "seccomp", 2, SECCOMP_FILTER_FLAG_NEW_LISTENER, always);
}

/* Root's tool makes files that root owns. No policy lets it make them setuid or setgid. */
static void refuse_setid_modes(struct filter_compiler *compiler)
{
    for (const struct watched_call *call = syscalls_watched; call->name; call++) {
        if (call->kind == CALL_OPEN && call->flags) {
            for (uint64_t bit = S_ISGID; bit <= S_ISUID; bit <<= 1)
                add_for_each_bit(compiler, compiler->refuse, call->name, call->flags, syscalls_open_creates,
                                 masked(call->mode, bit, bit));
        } else if (call->mode) {
            add_for_each_bit(compiler, compiler->refuse, call->name, call->mode, S_ISUID | S_ISGID, always);
        }
    }
}

static void watch_debuggers(struct filter_compiler *compiler, const struct watched_call *call)
{
    static const uint64_t requests[] = {PTRACE_TRACEME, PTRACE_ATTACH, PTRACE_SEIZE};
    for (size_t i = 0; i < COUNT(requests); i++)
        add_unless_denied(compiler, SCMP_ACT_NOTIFY, call->name, test(1, SCMP_CMP_EQ, requests[i]), always);
}

static void watch_timed_wait(struct filter_compiler *compiler, const struct watched_call *call)
{
    const uint64_t sign = 1U << 31;
    if (compiler->options->architecture != SCMP_ARCH_X86_64)
        return;
    if (!call->in_milliseconds) {
        add_unless_denied(compiler, SCMP_ACT_NOTIFY, call->name, test(call->timeout, SCMP_CMP_NE, 0), always);
        return;
    }
    /* A positive int. libseccomp has no comparison of 32 bits, nor two of one argument. */
    for (uint64_t bit = 1; bit < sign; bit <<= 1)
        add_unless_denied(compiler, SCMP_ACT_NOTIFY, call->name, masked(call->timeout, sign | bit, bit),
                          always);
}

/* Tree walks and link resolution make many calls that do not follow links, on names already listed. */
static void watch_following_stat(struct filter_compiler *compiler, const struct watched_call *call)
{
    if (!call->keeps_link)
        add_unless_denied(compiler, SCMP_ACT_NOTIFY, call->name,
                          call->flags ? masked(call->flags, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, 0) : always,
                          always);
}

/* Of the many calls that change metadata, `also_watched` only ever needs chmod by name. */
static bool is_also_watched(const struct filter_options *options, const struct watched_call *call)
{
    return options->also_watched & 1U << call->kind &&
           (call->kind != CALL_METADATA || (call->mode && call->path));
}

static void watch(struct filter_compiler *compiler, const struct watched_call *call)
{
    const struct filter_options *options = compiler->options;
    bool is_watched = watch_includes(options->level, syscalls_level(call));
    if (call->kind == CALL_OPEN_HOW && options->host_root) /* A filter cannot read its mode. */
        add_unless_denied(compiler, SCMP_ACT_ERRNO(ENOSYS), call->name, always, always);
    else if (call->kind == CALL_DEBUG && is_watched)
        watch_debuggers(compiler, call);
    else if (call->kind == CALL_WAIT && is_watched)
        watch_timed_wait(compiler, call);
    else if (is_watched || (options->seeded && call_opens(call->kind)) || is_also_watched(options, call) ||
             (options->watches_directories && (call->kind == CALL_LIST || call->kind == CALL_ENTER)))
        add_unless_denied(compiler, SCMP_ACT_NOTIFY, call->name,
                          call->kind == CALL_SEND_TO ? test(call->path, SCMP_CMP_NE, 0) : always, always);
    else if (options->level == WATCH_READS && call->kind == CALL_STAT)
        watch_following_stat(compiler, call);
    else if (options->level == WATCH_WRITES && call->kind == CALL_OPEN)
        add_for_each_bit(compiler, SCMP_ACT_NOTIFY, call->name, call->flags, syscalls_open_writes, always);
    else if (options->level == WATCH_WRITES && call->wanted) /* It fails on a file that is there, unheard. */
        add_for_each_bit(compiler, SCMP_ACT_NOTIFY, call->name, call->wanted, W_OK, always);
    if (options->watches_directories && syscalls_takes_mark(call) && !is_watched)
        add_unless_denied(compiler, SCMP_ACT_NOTIFY, call->name, test(6, SCMP_CMP_EQ, syscalls_mark), always);
}

static void watch_randomness(struct filter_compiler *compiler)
{
    enum {
        DROPPABLE = 0x08 /* MAP_DROPPABLE, of Linux 6.11 */
    };
    add_unless_denied(compiler, SCMP_ACT_NOTIFY, "getrandom", always, always);
    /* The vDSO's getrandom keeps its state in such a mapping. Without one, a libc makes the system call. */
    add_unless_denied(compiler, SCMP_ACT_ERRNO(EINVAL), "mmap", masked(4, MAP_TYPE, DROPPABLE), always);
}

static void add_allowlist(struct filter_compiler *compiler)
{
    const struct filter_options *options = compiler->options;
    for_each_name(compiler, syscalls_allowed, allow_name);
    /* Let the refused calls through to the rules, or ENOSYS would win and no violation would be logged. */
    for_each_name(compiler, syscalls_refused, allow_name);
    for (size_t i = 0; i < options->deny.count; i++)
        allow_name(compiler, options->deny.items[i]);
    for (size_t i = 0; i < options->allow.count; i++)
        allow_name(compiler, options->allow.items[i]);
}

static void add_rules(struct filter_compiler *compiler)
{
    const struct filter_options *options = compiler->options;
    for (size_t i = 0; i < options->deny.count; i++)
        add(compiler, compiler->refuse, options->deny.items[i], always, always);
    for_each_name(compiler, syscalls_refused, refuse_name);
    refuse_arguments(compiler);
    if (options->seeded)
        watch_randomness(compiler);
    for (const struct watched_call *call = syscalls_watched; call->name; call++)
        watch(compiler, call);
    if (options->host_root)
        refuse_setid_modes(compiler);
}

static int configure(struct filter_compiler *compiler)
{
    int status = seccomp_arch_remove(compiler->context, SCMP_ARCH_NATIVE);
    if (status == 0)
        status = seccomp_arch_add(compiler->context, compiler->options->architecture);
    /* Another ABI, such as i386 or x32, numbers its calls differently. The check comes before all others. */
    if (status == 0)
        status = seccomp_attr_set(compiler->context, SCMP_FLTATR_ACT_BADARCH, compiler->refuse);
    if (status == 0) /* A search tree, not a chain. */
        status = seccomp_attr_set(compiler->context, SCMP_FLTATR_CTL_OPTIMIZE, 2);
    return -status;
}

static int export(struct buffer *out, scmp_filter_ctx context)
{
    AUTO_FD int file = memfd_create("filter", MFD_CLOEXEC);
    int status = file < 0 ? errno : -seccomp_export_bpf(context, file);
    if (status == 0 && (lseek(file, 0, SEEK_SET) < 0 || buffer_read(out, file, 1 << 20) < 0))
        status = errno;
    return status;
}

static int compile(struct buffer *out, struct filter_compiler compiler, uint32_t otherwise,
                   void (*fill)(struct filter_compiler *), struct error *err)
{
    /* Compile for a kernel with notification, whatever the one that runs this. */
    seccomp_api_set(6);
    compiler.context = seccomp_init(otherwise);
    if (!compiler.context)
        return error_set(err, ENOMEM, "compile the system call filter");
    errno = 0;
    compiler.error = configure(&compiler);
    fill(&compiler);
    if (!compiler.error)
        compiler.error = export(out, compiler.context);
    /* libseccomp goes on past some failed allocations, and then exports a program with other rules. */
    if (errno == ENOMEM)
        compiler.error = ENOMEM;
    seccomp_release(compiler.context);
    return compiler.error ? error_set(err, compiler.error, "compile the system call filter") : 0;
}

int filter_compile_allowlist(struct buffer *out, const struct filter_options *options, struct error *err)
{
    /* It has no listener, so alone this is ENOSYS; but it yields to the rules, which are loaded later. */
    struct filter_compiler compiler = {.options = options, .refuse = SCMP_ACT_NOTIFY};
    return compile(out, compiler, SCMP_ACT_ERRNO(ENOSYS), add_allowlist, err);
}

int filter_compile_rules(struct buffer *out, const struct filter_options *options, struct error *err)
{
    struct filter_compiler compiler = {.options = options};
    compiler.refuse = options->level == WATCH_NOTHING ? SCMP_ACT_ERRNO(EPERM) : SCMP_ACT_NOTIFY;
    return compile(out, compiler, SCMP_ACT_ALLOW, add_rules, err);
}
