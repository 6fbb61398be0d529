/*
 * What the supervisor tells the inspecting gateway before the jail exists, and so before any order: one
 * record a message, each with a file, the last BRIEF_END. The gateway answers REPORT_READY or REPORT_FAILED.
 */
#pragma once

#include <limits.h>
#include <stdint.h>

enum {
    SECRET_MINIMUM = 8, /* a shorter one would turn up in responses by chance, and be replaced there */
    SECRET_LIMIT = 8192
};

enum brief_kind {
    BRIEF_POLICY, /* the first: a document with the keys that orders do not carry */
    BRIEF_SECRET, /* the stand-in and then the value, of one length */
    BRIEF_ROOTS,  /* in place of the system's */
    BRIEF_CA_FILE,
    BRIEF_BODY, /* of a mock */
    BRIEF_RECORD,
    BRIEF_REPLAY,
    BRIEF_TRUST, /* for the gateway to fill; one of these follows for each enum trust_file */
    BRIEF_END
};

struct brief {
    uint64_t kind;         /* an enum brief_kind */
    uint64_t stands_alone; /* a recording that may not name the files beside it */
    char name[PATH_MAX];   /* of the secret, or else the file */
};
