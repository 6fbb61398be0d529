/* The schema's leaves. Each is defined in the value_*.c that checks, stores and prints it. */
#pragma once

#include "lib/policy/schema.h"

/* A list that is printed only if it has items, and cannot be given empty. */
#define SOME_OF(type_of_item)                                                                                \
    (&(const struct type){.kind = TYPE_LIST, .item = &(type_of_item), .sparse = true})

/* value_path.c. All but the first are a struct entry. */
extern const struct type type_optional_path, type_path, type_pattern, type_workdir_pattern, type_name_pattern;
/* value_number.c. Each is a uint64_t. */
extern const struct type type_optional_duration; /* not printed while it is 0 */
extern const struct type type_duration, type_size, type_size_or_zero, type_memory, type_cpus, type_count;
/* The same, for `network` and mocks, where 0 means no limit and no delay. */
extern const struct type type_allowance, type_delay;
/* A struct seed. */
extern const struct type type_seed;
/* value_name.c */
extern const struct type type_version, type_variable_pattern, type_variable, type_syscall;
/* value_network.c */
extern const struct type type_network_rule, type_network_host, type_port, type_proxy;
/* value_http.c */
extern const struct type type_http_rule, type_mock, type_secret, type_switch;
/* value_inherit.c */
extern const struct type type_settings_file, type_location;
/* quiet.c */
extern const struct type type_quiet_rule;
/* The section whose keys are the `op` of a resource violation. */
extern const struct type type_limits;

/* TEXT as a clean absolute path, with `~` and a relative start resolved. */
int value_resolve_path(const char **path, const char *text, const struct source *source, struct error *err);
/* The same for a pattern. */
int value_resolve_pattern(const char **pattern, const char *text, const struct source *source,
                          struct error *err);
/* Refuses glob syntax that is not supported, which would otherwise silently match nothing. */
int value_check_pattern(const char *text, struct error *err);

bool value_is_syscall(const char *name);
void value_list_syscalls(struct string_list *names, struct arena *arena);

/* `format` for a struct variable; and for a string or NULL, which a struct entry also begins with. */
json_t *value_format_variable(const void *pair);
json_t *value_format_string(const void *string);
