/* Fills in a finding. */
#include "lib/result/finding.h"

#include <stdio.h>
#include <string.h>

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
    out->via_workdir = out->is_temporary = false;
    out->program[0] = '\0';
}

void finding_set_limit(struct finding *out, const char *key)
{
    const char *flag = !strcmp(key, "memory") ? "--memory" : !strcmp(key, "wall_time") ? "--timeout" : NULL;
    char rule[sizeof out->rule], hint[128];
    snprintf(rule, sizeof rule, "limits.%s", key);
    snprintf(hint, sizeof hint, "raise %s in the policy%s%s", rule, flag ? ", or with " : "",
             flag ? flag : "");
    finding_set(out, BOUNDARY_RESOURCE, key, key, rule, hint);
}
