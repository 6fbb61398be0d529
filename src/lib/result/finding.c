/* Fills in a finding. */
#include "lib/result/finding.h"

#include <stdio.h>
#include <string.h>

const char *const boundary_names[BOUNDARY_COUNT + 1] = {"filesystem", "network", "syscall", "resource"};

void finding_set(struct finding *out, enum boundary boundary, const char *op, const char *target,
                 const char *rule, const char *hint)
{
    out->boundary = boundary;
    snprintf(out->op, sizeof out->op, "%s", op);
    snprintf(out->target, sizeof out->target, "%s", target);
    snprintf(out->rule, sizeof out->rule, "%s", rule);
    snprintf(out->hint, sizeof out->hint, "%s", hint);
    out->pid = 0;
    out->kind = FINDING_REFUSAL;
    out->via_workdir = out->is_glance = out->is_temporary = false;
    out->program[0] = '\0';
}

void finding_set_limit(struct finding *out, const char *key)
{
    const char *option = "";
    if (strcmp(key, "memory") == 0)
        option = ", or with --memory";
    else if (strcmp(key, "wall_time") == 0)
        option = ", or with --timeout";
    char rule[sizeof out->rule], hint[128];
    snprintf(rule, sizeof rule, "limits.%s", key);
    snprintf(hint, sizeof hint, "raise %s in the policy%s", rule, option);
    finding_set(out, BOUNDARY_RESOURCE, key, key, rule, hint);
}
