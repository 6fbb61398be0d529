/* Plans the files that the jail has in place of the host's. They reveal no other users or hosts. */
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/utsname.h>

#include "lib/base/fd.h"
#include "sandbox/plan/planner.h"

void generated_add(struct plan *plan, const char *path, const char *text)
{
    LIST_ADD(&plan->arena, &plan->mounts,
             (struct mount){
                 .path = path, .kind = MOUNT_FILE, .source = text, .size = strlen(text), .type = S_IFREG});
}

static bool is_opened_by_name(const struct network_policy *network, const char *name)
{
    const struct network_rule *rule;
    for (size_t i = 0; (rule = network_permit_rule(network, i)); i++)
        if (rule->kind == NETWORK_NAME && strcasecmp(rule->name, name) == 0)
            return true;
    return false;
}

/* Debian's /etc/hosts says so, and Ubuntu's does not. A client that tries one address depends on that. */
static bool localhost_has_ipv6(void)
{
    char text[4096], *rest = text;
    if (fd_read_file(AT_FDCWD, "/etc/hosts", text, sizeof text) < 0)
        return true;
    for (char *line; (line = strsep(&rest, "\n"));)
        if (fnmatch("::1*[ \t]localhost", line, 0) == 0 ||
            fnmatch("::1*[ \t]localhost[ \t\r]*", line, 0) == 0)
            return true;
    return false;
}

/* The host name resolves to the jail's loopback, unless the policy allows that name as a remote host. */
static void name_host(struct plan *plan, const struct policy *policy)
{
    struct arena *arena = &plan->arena;
    struct utsname host;
    plan->hostname = PLAN_HOSTNAME;
    if (policy->inherit.hostname && uname(&host) == 0)
        plan->hostname = arena_copy(arena, host.nodename);
    const char *alias = is_opened_by_name(&policy->network, plan->hostname) ? "" : plan->hostname;
    generated_add(plan, "/etc/hostname", arena_printf(arena, "%s\n", plan->hostname));
    generated_add(plan, "/etc/hosts",
                  arena_printf(arena, "127.0.0.1 localhost\n::1 %sip6-localhost\n127.0.0.1 %s\n",
                               localhost_has_ipv6() ? "localhost " : "", alias));
}

void generated_plan(struct planner *planner)
{
    struct plan *plan = planner->plan;
    struct arena *arena = &plan->arena;
    const struct caller *caller = planner->request->caller;
    const char *home = strpbrk(caller->home, ":\n") ? "/" : caller->home;

    /* Every other owner shows as nobody in a user namespace. */
    generated_add(plan, "/etc/passwd",
                  arena_printf(arena,
                               "%s:x:%u:%u::%s:/bin/sh\nroot:x:0:0::/root:/bin/sh\n"
                               "nobody:x:65534:65534::/nonexistent:/usr/sbin/nologin\n",
                               caller->jail_name, caller->jail_uid, caller->jail_gid, home));
    generated_add(
        plan, "/etc/group",
        arena_printf(arena, "%s:x:%u:\nroot:x:0:\nnogroup:x:65534:\n", caller->jail_name, caller->jail_gid));
    name_host(plan, planner->request->policy);
    generated_add(plan, "/etc/resolv.conf",
                  arena_printf(arena, "nameserver %s\n", planner->request->resolver));
    generated_add(plan, "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
    generated_add(plan, "/etc/host.conf", "multi on\n");
    generated_add(plan, "/etc/gai.conf", "");
    visible_limits_plan(planner);
}
