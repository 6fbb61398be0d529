/* Every key of a policy. A new one takes a row here, a member in policy.h and an entry in the man page. */
#include "lib/policy/schema.h"

#include <string.h>

#include "lib/policy/values.h"

#define SECTION(rows) (&(const struct type){.kind = TYPE_SECTION, .fields = (rows)})
#define LIST_OF(type_of_item) (&(const struct type){.kind = TYPE_LIST, .item = &(type_of_item)})
#define MAP_OF(type_of_item) (&(const struct type){.kind = TYPE_MAP, .item = &(type_of_item)})
#define ONE_OF(names) (&(const struct type){.kind = TYPE_CHOICE, .choices = (names)})
#define ANY_OF(names) (&(const struct type){.kind = TYPE_FLAGS, .choices = (names)})

/* In the order of their enums. */
static const char *const modes[] = {"write", "read", "scratch", "staged", NULL};
static const char *const commit_rules[] = {"on-success", "ask", "never", NULL};
static const char *const audit_levels[] = {"full", "writes", "off", NULL};
static const char *const reactions[] = {"log", "fail", "kill", NULL};
static const char *const approvals[] = {"none", "ask", NULL};
static const char *const requirements[] = {"landlock", "cgroup", "audit", NULL};

static const struct field project_secret_fields[] = {
    {"files", LIST_OF(type_name_pattern), offsetof(struct project_secrets, files)},
    {"keys", LIST_OF(type_name_pattern), offsetof(struct project_secrets, keys)},
    {"settings", LIST_OF(type_name_pattern), offsetof(struct project_secrets, settings)},
    {"except", LIST_OF(type_name_pattern), offsetof(struct project_secrets, except)},
    {0},
};

static const struct field workdir_fields[] = {
    {"mode", ONE_OF(modes), offsetof(struct workdir_policy, mode)},
    {"commit", ONE_OF(commit_rules), offsetof(struct workdir_policy, commit)},
    {"hide", LIST_OF(type_workdir_pattern), offsetof(struct workdir_policy, hide)},
    {"protect", LIST_OF(type_workdir_pattern), offsetof(struct workdir_policy, protect)},
    {"review", LIST_OF(type_workdir_pattern), offsetof(struct workdir_policy, review)},
    {"review_beneath", LIST_OF(type_name_pattern), offsetof(struct workdir_policy, review_beneath)},
    {"secrets", SECTION(project_secret_fields), offsetof(struct workdir_policy, secrets)},
    {0},
};

static const struct field filesystem_fields[] = {
    {"read", LIST_OF(type_path), offsetof(struct filesystem_policy, read)},
    {"read_if_present", LIST_OF(type_pattern), offsetof(struct filesystem_policy, read_if_present)},
    {"write", LIST_OF(type_path), offsetof(struct filesystem_policy, write)},
    {"write_if_present", LIST_OF(type_pattern), offsetof(struct filesystem_policy, write_if_present)},
    {"overlay", LIST_OF(type_pattern), offsetof(struct filesystem_policy, overlay)},
    {"temporary", LIST_OF(type_pattern), offsetof(struct filesystem_policy, temporary)},
    {"hide", LIST_OF(type_pattern), offsetof(struct filesystem_policy, hide)},
    {"devices", LIST_OF(type_pattern), offsetof(struct filesystem_policy, devices)},
    {0},
};

static const struct field env_fields[] = {
    {"pass", LIST_OF(type_variable_pattern), offsetof(struct env_policy, pass)},
    {"set", MAP_OF(type_variable), offsetof(struct env_policy, set)},
    {0},
};

static const struct field inherit_fields[] = {
    {"path", &type_switch, offsetof(struct inherit_policy, path)},
    {"hostname", &type_switch, offsetof(struct inherit_policy, hostname)},
    {"markers", LIST_OF(type_workdir_pattern), offsetof(struct inherit_policy, markers)},
    {"paths", LIST_OF(type_variable_pattern), offsetof(struct inherit_policy, paths)},
    {"variables", LIST_OF(type_variable_pattern), offsetof(struct inherit_policy, variables)},
    {"settings", LIST_OF(type_settings_file), offsetof(struct inherit_policy, settings)},
    {"toolchain_settings", LIST_OF(type_settings_file), offsetof(struct inherit_policy, toolchain_settings)},
    {"moved_by", MAP_OF(type_location), offsetof(struct inherit_policy, moved_by)},
    {0},
};

static const struct field network_fields[] = {
    {"allow", LIST_OF(type_network_rule), offsetof(struct network_policy, allow)},
    {"ask", LIST_OF(type_network_rule), offsetof(struct network_policy, ask)},
    {"deny", LIST_OF(type_network_rule), offsetof(struct network_policy, deny)},
    {"hosts", MAP_OF(type_network_host), offsetof(struct network_policy, hosts)},
    {"proxy", &type_proxy, offsetof(struct network_policy, proxy)},
    {"max_upload", &type_allowance, offsetof(struct network_policy, max_upload)},
    {"bandwidth", &type_allowance, offsetof(struct network_policy, bandwidth)},
    {"latency", &type_delay, offsetof(struct network_policy, latency_ms)},
    {"http", LIST_OF(type_http_rule), offsetof(struct network_policy, http)},
    {"mocks", LIST_OF(type_mock), offsetof(struct network_policy, mocks)},
    {"ca_file", &type_optional_path, offsetof(struct network_policy, ca_file)},
    {"publish", LIST_OF(type_port), offsetof(struct network_policy, publish)},
    {0},
};

static const struct field limit_fields[] = {
    {"wall_time", &type_duration, offsetof(struct limits, wall_ms)},
    {"cpu_time", &type_duration, offsetof(struct limits, cpu_ms)},
    {"cpus", &type_cpus, offsetof(struct limits, millicpus)},
    {"memory", &type_memory, offsetof(struct limits, memory)},
    {"processes", &type_count, offsetof(struct limits, processes)},
    {"open_files", &type_count, offsetof(struct limits, open_files)},
    {"disk", &type_size, offsetof(struct limits, disk)},
    {"output", &type_size_or_zero, offsetof(struct limits, output)},
    {0},
};

const struct type type_limits = {.kind = TYPE_SECTION, .fields = limit_fields};

static const struct field syscall_fields[] = {
    {"allow", LIST_OF(type_syscall), offsetof(struct syscall_policy, allow)},
    {"deny", LIST_OF(type_syscall), offsetof(struct syscall_policy, deny)},
    {0},
};

static const struct field session_fields[] = {
    {"idle_timeout", &type_optional_duration, offsetof(struct session_policy, idle_ms)},
    {0},
};
static const struct type type_session = {.kind = TYPE_SECTION, .fields = session_fields, .sparse = true};

static const struct field audit_fields[] = {
    {"level", ONE_OF(audit_levels), offsetof(struct audit_policy, level)},
    {"on_violation", ONE_OF(reactions), offsetof(struct audit_policy, on_violation)},
    {"trap_reads", &type_switch, offsetof(struct audit_policy, traps_reads)},
    {"quiet", LIST_OF(type_quiet_rule), offsetof(struct audit_policy, quiet)},
    {0},
};

static const struct field policy_fields[] = {
    {"version", &type_version, 0},
    {"extends", &(const struct type){.kind = TYPE_EXTENDS}, 0},
    {"workdir", SECTION(workdir_fields), offsetof(struct policy, workdir)},
    {"home", &type_optional_path, offsetof(struct policy, home)},
    {"filesystem", SECTION(filesystem_fields), offsetof(struct policy, filesystem)},
    {"env", SECTION(env_fields), offsetof(struct policy, env)},
    {"inherit", SECTION(inherit_fields), offsetof(struct policy, inherit)},
    {"network", SECTION(network_fields), offsetof(struct policy, network)},
    {"secrets", MAP_OF(type_secret), offsetof(struct policy, secrets)},
    {"limits", &type_limits, offsetof(struct policy, limits)},
    {"syscalls", SECTION(syscall_fields), offsetof(struct policy, syscalls)},
    {"audit", SECTION(audit_fields), offsetof(struct policy, audit)},
    {"session", &type_session, offsetof(struct policy, session)},
    {"approval", ONE_OF(approvals), offsetof(struct policy, approval)},
    {"ask_timeout", &type_duration, offsetof(struct policy, ask_timeout_ms)},
    {"seed", &type_seed, offsetof(struct policy, seed)},
    {"require", ANY_OF(requirements), offsetof(struct policy, require)},
    {0},
};

const struct type schema_policy = {.kind = TYPE_SECTION, .fields = policy_fields};

const struct field *schema_field(const struct type *section, const char *name, size_t length)
{
    for (const struct field *field = section->fields; field && field->name; field++)
        if (strncmp(field->name, name, length) == 0 && !field->name[length])
            return field;
    return NULL;
}

void schema_list_keys(struct string_list *keys, struct arena *arena, const struct type *section,
                      const char *prefix)
{
    for (const struct field *field = section->fields; field && field->name; field++) {
        const char *key = arena_printf(arena, "%s%s%s", prefix, *prefix ? "." : "", field->name);
        LIST_ADD(arena, keys, key);
        schema_list_keys(keys, arena, field->type->item ? field->type->item : field->type, key);
    }
}
