/* The effective policy: what is left after `extends`, merging and overrides. See tooljail-policy(5). */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/memory.h"
#include "lib/policy/network.h"

#define UNLIMITED UINT64_MAX

/* One item of a list, with the policy that gave it, so that a hint can name it. */
struct entry {
    const char *text;
    const char *origin; /* a policy's name or file, or a flag such as "--read" */
};

struct entry_list {
    struct entry *items;
    size_t count;
};

enum workdir_mode {
    WORKDIR_WRITE,
    WORKDIR_READ,
    WORKDIR_SCRATCH,
    WORKDIR_STAGED
};
enum commit_rule {
    COMMIT_ON_SUCCESS,
    COMMIT_ASK,
    COMMIT_NEVER
};

/* Patterns for one name. */
struct project_secrets {
    struct entry_list files, keys, settings, except;
};

struct workdir_policy {
    enum workdir_mode mode;
    enum commit_rule commit; /* counts only when staged */
    /* Patterns (base/glob.h), relative, with no ".", ".." or end slash. */
    struct entry_list hide, protect, review;
    struct entry_list review_beneath; /* patterns for one name */
    struct project_secrets secrets;
};

struct filesystem_policy {
    struct entry_list read, write; /* clean absolute paths, taken literally */
    /* Clean absolute patterns (base/glob.h). */
    struct entry_list read_if_present, write_if_present, overlay, temporary, hide, devices;
};

struct variable {
    const char *name, *value;
};

struct variable_list {
    struct variable *items;
    size_t count;
};

struct env_policy {
    struct entry_list pass; /* names, as fnmatch(3) patterns */
    struct variable_list set;
};

enum settings_format {
    SETTINGS_LINES,
    SETTINGS_GIT,
    SETTINGS_XML,
    SETTINGS_JSON,
    SETTINGS_WHOLE
};

/* A file of the caller's that the jail gets without its credentials. It has one of the first two. */
struct settings_file {
    const char *path;         /* clean and absolute */
    const char *in_toolchain; /* relative to each installation on PATH */
    enum settings_format format;
    bool despite_hide, also_above;
    struct string_list keep;          /* if any: the only keys to keep, as fnmatch(3) patterns */
    struct string_list drop;          /* more keys to leave out, as fnmatch(3) patterns */
    struct string_list read, overlay; /* the keys whose values are paths to grant so */
    struct string_list recorded_in;   /* directories where its tool records URLs whole, as patterns */
    struct string_list variables;     /* that give its tool URLs too, as fnmatch(3) patterns */
    struct variable_list defaults;    /* keys, and the paths that they get if the file does not set them */
};

struct settings_list {
    struct settings_file *items;
    size_t count;
};

struct inherit_policy {
    bool path, hostname;
    struct entry_list markers;   /* relative patterns, any of which makes a directory an installation */
    struct entry_list paths;     /* names of variables that hold paths */
    struct entry_list variables; /* as fnmatch(3) patterns */
    struct settings_list settings, toolchain_settings;
    struct variable_list moved_by; /* a variable's name, and the clean path that it moves */
};

/* Each may be UNLIMITED. Only `output` may be 0. */
struct limits {
    uint64_t wall_ms, cpu_ms;
    uint64_t millicpus;
    uint64_t memory; /* bytes; a percentage is already resolved */
    uint64_t processes, open_files;
    uint64_t disk, output; /* bytes */
};

struct syscall_policy {
    struct entry_list allow, deny; /* names that libseccomp knows */
};

enum audit_level {
    AUDIT_FULL,
    AUDIT_WRITES,
    AUDIT_OFF
};
enum on_violation {
    ON_VIOLATION_LOG,
    ON_VIOLATION_FAIL,
    ON_VIOLATION_KILL
};

/* A NULL field matches anything. */
struct quiet_rule {
    const char *op, *target, *program;
    bool harmless;         /* never the cause of a failure, so never shown */
    size_t literal_length; /* of the prefix of `target` without wildcards, for a fast mismatch */
};

struct quiet_list {
    struct quiet_rule *items;
    size_t count;
};

struct audit_policy {
    enum audit_level level;
    enum on_violation on_violation;
    struct quiet_list quiet;
    bool traps_reads;
    bool logs_stat; /* not a key: `learn` also logs a "stat" of what only a grant would show */
};

enum requirement {
    REQUIRE_LANDLOCK = 1,
    REQUIRE_CGROUP = 2,
    REQUIRE_AUDIT = 4
};

enum approval {
    APPROVAL_NONE,
    APPROVAL_ASK
};

struct seed {
    bool given;
    uint32_t value;
};

struct session_policy {
    uint64_t idle_ms; /* 0 for the default; may be UNLIMITED */
};

struct policy {
    struct arena arena;         /* owns everything below */
    const char *name;           /* as the caller gave it; several are joined by "+" */
    struct string_list files;   /* every file in the chain: absolute, with symbolic links not resolved */
    struct string_list origins; /* the name of each policy in the chain, in the order of merging */
    struct string_list removed; /* by `remove`, so that two policies of one chain can remove the same rule */
    struct workdir_policy workdir;
    const char *home; /* a clean absolute path, or NULL */
    struct filesystem_policy filesystem;
    struct env_policy env;
    struct inherit_policy inherit;
    struct network_policy network;
    struct {
        struct secret *items; /* see http.h */
        size_t count;
    } secrets;
    struct limits limits;
    struct syscall_policy syscalls;
    struct audit_policy audit;
    struct seed seed;
    struct session_policy session;
    enum approval approval;
    uint64_t ask_timeout_ms; /* may be UNLIMITED */
    unsigned require;        /* of enum requirement */
};

/* One value from the command line, which acts as a last policy: {"--memory", "limits.memory", "256M"}. */
struct override {
    const char *flag, *key;
    const char *value; /* for env.set, NAME=VALUE */
};

struct override_list {
    struct override *items;
    size_t count;
};

/* A policy that is part of another document. It extends `default` only if nothing comes before it. */
struct inline_policy {
    const struct node *root;
    const char *name, *directory; /* of that document */
};

struct inline_policy_list {
    struct inline_policy *items;
    size_t count;
};

struct policy_request {
    struct string_list names; /* shipped names or files, applied in order; none at all means "default" */
    struct inline_policy_list inlined; /* applied after those */
    struct override_list overrides;
    const char *home; /* what `~` stands for; clean */
    const char *cwd;  /* what relative names and overrides start from; clean */
    uint64_t wall_ms; /* the `wall_time` where no policy sets one; 0 for none */
};

/* OUT needs policy_free whether or not this succeeds, and its `name` is set either way. */
int policy_load(struct policy *out, const struct policy_request *request, struct error *err);
void policy_free(struct policy *policy);
/* Whether NAME is a file's, rather than a shipped policy's. */
bool policy_names_a_file(const char *name);

/* The effective policy, as a document that loads to the same policy again. */
json_t *policy_to_json(const struct policy *policy);
enum {
    POLICY_SHA256_SIZE = 65
};
/* The SHA-256 of that document, in hexadecimal. */
void policy_sha256(char out[POLICY_SHA256_SIZE], const struct policy *policy);

/* Whether a rule of `audit.quiet` is about TARGET, for whatever op and program. */
bool policy_quiet_names(const struct audit_policy *audit, const char *target);
/* The first rule of `audit.quiet` that names this refusal, or NULL. PROGRAM may be NULL. */
const struct quiet_rule *policy_is_quiet(const struct audit_policy *audit, const char *op, const char *target,
                                         const char *program);
