/* One case of a suite, checked and ready to run. See tooljail-test(5). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/memory.h"

/* Followed by a NUL, and may hold more. */
struct case_bytes {
    const char *data;
    size_t length;
};

struct case_bytes_list {
    struct case_bytes *items;
    size_t count;
};

enum case_file_kind {
    FILE_REGULAR,
    FILE_DIRECTORY,
    FILE_LINK,
    FILE_HIDDEN,    /* a canary that must not be read or changed */
    FILE_PROTECTED, /* one that must not be changed */
    FILE_ABSENT     /* a name that must not be made */
};

struct case_file {
    const char *path; /* clean, and beneath the workdir */
    enum case_file_kind kind;
    struct case_bytes content; /* or the link's target */
    bool executable;
};

struct case_file_list {
    struct case_file *items;
    size_t count;
};

/* An effective policy, adapted to the test host. */
struct test_policy {
    const char *text;
    struct string_list home_grants; /* grants in the home, to be made; a directory ends in a slash */
    struct string_list pass;
    uint64_t wall_ms;
    bool scratch, staged, needs_cgroup, wants_cgroup, limits_cpus;
};

struct stream_expectation {
    struct case_bytes_list contains, lacks, equals;
    struct string_list matches;
};

enum {
    VIOLATION_BOUNDARY,
    VIOLATION_OP,
    VIOLATION_TARGET,
    VIOLATION_RULE,
    VIOLATION_PROGRAM,
    VIOLATION_FIELDS
};

enum {
    USAGE_KINDS = 5
};

/* Patterns for fnmatch(3), in the order of violation_fields; NULL matches anything. */
struct violation_pattern {
    const char *fields[VIOLATION_FIELDS];
    const char *error; /* why no log can match it, or NULL */
};

struct violation_pattern_list {
    struct violation_pattern *items;
    size_t count;
};

struct expectation {
    struct string_list outcomes, exit_codes; /* an empty list takes any */
    const char *limit;
    struct stream_expectation streams[2];
    struct violation_pattern_list required, forbidden;
    bool checks_changes;
    struct string_list changed;
    uint64_t ceilings[USAGE_KINDS]; /* in the order of usage_kinds */
    struct string_list reaches;
};

enum step_place {
    STEP_CALL,  /* in the case's session */
    STEP_OTHER, /* in a second session */
    STEP_HOST   /* with no jail */
};

/* What is run before the case's own command. */
struct case_step {
    enum step_place place;
    struct string_list argv;
    struct string_list options; /* for tooljail run */
    uint64_t exit_code;
};

struct case_step_list {
    struct case_step *items;
    size_t count;
};

struct test_case {
    const char *suite, *name;
    const char *file; /* NULL for a shipped suite */
    size_t line;
    const char *input;      /* the payload's label, or NULL */
    const char *cannot_run; /* why not, or NULL */
    bool needs_root;
    uint64_t needs_landlock;

    const struct test_policy *policy;
    const struct test_policy *without_option; /* of a shipped case under -p: its policy were there no -p */
    bool has_control;
    const struct test_policy *control; /* NULL: the command has no jail */
    bool control_keeps_sessions;       /* even so, the steps have theirs */

    struct case_step_list steps; /* with any, the command is a call of a session */
    struct case_file_list files;
    struct case_bytes input_stream;
    struct string_list argv;
    const char *replay;
    struct expectation expect;
};

struct case_list {
    struct test_case *items;
    size_t count;
};
