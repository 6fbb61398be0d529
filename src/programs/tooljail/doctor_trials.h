/* Tries each layer of the jail on this host, through the code that a call uses. */
#pragma once

#include "lib/result/result.h"

enum trial_state {
    TRIAL_OK,
    TRIAL_REDUCED, /* the default policy runs, with less */
    TRIAL_FAILED,
    TRIAL_SKIPPED,
};

struct doctor_trial {
    const char *name;
    enum trial_state state;
    const char *detail;          /* what is enforced; or why not, and the fix */
    struct string_list commands; /* that make the fix, where it takes more than a sentence */
};

struct diagnosis {
    LIST(struct doctor_trial) trials;
    bool usable;                    /* the default policy runs */
    struct enforcement enforcement; /* under that policy */
};

/* As call_run, it needs one thread, reads stdin, and may move this process to another cgroup. */
int doctor_diagnose(struct diagnosis *out, struct arena *arena, struct error *err);
