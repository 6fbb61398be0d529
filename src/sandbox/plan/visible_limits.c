/*
 * Plans the files in which runtimes look for their share of the machine, to size their heaps and thread
 * pools. All are plain generated files: no cgroup of the host's is mounted, so the watchdog's limits show
 * just as a cgroup's do. sandbox/monitor gives the same answer to sysinfo(2).
 */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "lib/base/fd.h"
#include "sandbox/plan/planner.h"

#define CGROUP "/sys/fs/cgroup/"

enum {
    CPU_PERIOD_US = 100000
};

/* Runtimes take at most half of the host's memory, which fits in the default policy's three quarters. */
static bool is_worth_showing(uint64_t memory)
{
    struct sysinfo host;
    return sysinfo(&host) == 0 && memory < (uint64_t)host.totalram * host.mem_unit / 100 * 74;
}

/* Keeps every line of the host's, which programs rely on, but as for an idle machine with MEMORY. */
static const char *meminfo_for(struct arena *arena, uint64_t memory)
{
    static const char *const whole_sizes[] = {"MemTotal", "MemFree", "MemAvailable", "CommitLimit"};
    AUTO_BUFFER struct buffer text = {0};
    char hosts[8192], *rest = hosts;
    if (fd_read_file(AT_FDCWD, "/proc/meminfo", hosts, sizeof hosts) <= 0)
        return NULL;
    for (char *value; (value = strsep(&rest, "\n")) && rest;) {
        const char *name = strsep(&value, ":");
        if (!value)
            continue;
        if (!strstr(value, " kB") || strcmp(name, "Hugepagesize") == 0)
            buffer_printf(&text, "%s:%s\n", name, value);
        else
            buffer_printf(&text, "%-15s %8" PRIu64 " kB\n", arena_printf(arena, "%s:", name),
                          string_list_has(STRING_LIST(whole_sizes), name) ? memory / 1024 : 0);
    }
    return arena_copy(arena, buffer_text(&text));
}

void visible_limits_plan(struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct limits *limits = &planner->request->policy->limits;
    const char *memory = "max\n", *cpu_us = "max";
    if (is_worth_showing(limits->memory)) {
        plan->visible_memory = limits->memory;
        memory = arena_printf(&plan->arena, "%" PRIu64 "\n", limits->memory);
    }
    if (limits->millicpus != UNLIMITED)
        cpu_us = arena_printf(&plan->arena, "%" PRIu64, limits->millicpus * (CPU_PERIOD_US / 1000));
    else if (!plan->visible_memory)
        return;
    generated_add(plan, CGROUP "cgroup.controllers", "cpu memory\n");
    generated_add(plan, CGROUP "cpu.max", arena_printf(&plan->arena, "%s %d\n", cpu_us, CPU_PERIOD_US));
    generated_add(plan, CGROUP "memory.max", memory);
    generated_add(plan, CGROUP "memory.high", "max\n");
}

void visible_limits_mask(struct plan *plan)
{
    /* A copy would outrank the rule that hides it. */
    if (!plan->visible_memory || plan_hides(plan, "/proc/meminfo"))
        return;
    const char *hint = "it shows limits.memory, and is never writable";
    const char *copy = meminfo_for(&plan->arena, plan->visible_memory);
    if (copy)
        masks_add(plan, "/proc/meminfo", (struct rule){.key = "built-in", .hint = hint, .copy = copy});
}
