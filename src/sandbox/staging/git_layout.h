/* The role of a path in the git repository that holds it. See gitrepository-layout(5). */
#pragma once

#include <limits.h>

#include "sandbox/staging/record.h"

enum git_role {
    GIT_ROLE_NONE,
    GIT_ROLE_OBJECTS,
    GIT_ROLE_SHALLOW, /* the commits whose parents the objects lack */
    GIT_ROLE_NAMES,   /* it names objects */
};

struct git_part {
    enum git_role role;
    char repository[PATH_MAX]; /* its git directory; "" for the workdir itself */
};

/* INNER is relative to a git directory. */
enum git_role git_role_of(const char *inner);
struct git_part git_part_of(const struct record *record, int workdir, const char *path);
/* Whether PATH is among the objects of a repository whose HEAD is in FILES. */
bool git_is_object_of(const struct fingerprint_list *files, const char *path);
