/*
 * Reads a call's secrets for the gateway. The supervisor goes on to parse what the tool sends and writes, so
 * it keeps no value: one is only ever in one block that is wiped, and in the variables, where its stand-in is
 * written over it.
 *
 * No string function of libc sees a value. They leave it in vector registers, which the next signal or lazily
 * bound call saves on the stack. The loops here go through volatile pointers so that they stay byte by byte.
 */
#include "sandbox/supervisor/gateway_config.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/policy/http.h"

enum {
    USUAL_LENGTH = 40,
    UNUSED_STACK_BYTES = 128 << 10
};

struct secret_value {
    size_t length;
    char text[SECRET_LIMIT + 4]; /* room for a line end, and to see that it is too long */
    char both[2 * SECRET_LIMIT]; /* as CONFIG_SECRET has it */
};

static void copy_bytes(char *to, const volatile char *from, size_t length)
{
    for (size_t i = 0; i < length; i++)
        to[i] = from[i];
}

static size_t length_of(const volatile char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

static bool starts_with(const volatile char *text, const volatile char *start)
{
    while (*start && *text == *start)
        text++, start++;
    return !*start;
}

static bool contains_value(const char *text, const struct secret_value *value)
{
    while (*text && !starts_with(text, value->text))
        text++;
    return *text;
}

/* The loader and getenv(3) have read the variables before, and may have left parts of them there. */
static __attribute__((noinline, no_sanitize_address)) void wipe_unused_stack(void)
{
    char stack[UNUSED_STACK_BYTES];
    explicit_bzero(stack, sizeof stack);
}

/* These two fail with the code ENOENT if there is no such secret. */

static int read_variable(struct secret_value *value, const char *name, struct error *err)
{
    const char *text = NULL;
    size_t skipped = strlen(name);
    for (char **assignment = environ; !text && *assignment; assignment++)
        if (starts_with(*assignment, name) && (*assignment)[skipped] == '=')
            text = *assignment + skipped + 1;
    if (!text || !*text) {
        error_format(err, 0,
                     "the variable %s is empty or not set; export it, or take the secret out of the policy",
                     name);
        err->code = ENOENT;
        return -1;
    }
    value->length = length_of(text);
    copy_bytes(value->text, text, value->length > SECRET_LIMIT ? 0 : value->length);
    return 0;
}

static int read_file(struct secret_value *value, const struct host *host, const char *path, struct error *err)
{
    AUTO_FD int fd = host_open_file(host, path, O_RDONLY, err);
    if (fd < 0)
        return -1;
    ssize_t length = read(fd, value->text, sizeof value->text - 1);
    if (length < 0)
        return error_set(err, errno, "read %s", path);
    value->length = (size_t)length;
    value->length -= value->length && value->text[value->length - 1] == '\n';
    value->length -= value->length && value->text[value->length - 1] == '\r';
    value->text[value->length] = '\0';
    return 0;
}

static int check_value(const struct secret_value *value, const struct call_request *request,
                       struct error *err)
{
    if (value->length < SECRET_MINIMUM || value->length > SECRET_LIMIT)
        return error_set(err, 0, "a secret has from %d to %d bytes; check the value", SECRET_MINIMUM,
                         SECRET_LIMIT);
    if (length_of(value->text) != value->length || !http_is_header_value(value->text))
        return error_set(err, 0,
                         "it holds a line break or another control character, which no header can; store the "
                         "value alone, on one line");
    for (char *const *word = request->argv; *word; word++)
        if (contains_value(*word, value))
            return error_set(err, 0, "its value is in the command; quote the $, so that the jail expands it");
    const struct variable_list *set = &request->policy->env.set;
    for (size_t i = 0; i < set->count; i++)
        if (contains_value(set->items[i].value, value))
            return error_set(err, 0,
                             "its value is also given to the variable %s; take it out of env.set or --env",
                             set->items[i].name);
    return 0;
}

static int add_secret(struct gateway_config *config, struct secret_value *value, const struct secret *secret,
                      const struct host *host, const struct call_request *request, struct error *err)
{
    int result;
    if (secret->from_env)
        result = read_variable(value, secret->from_env, err);
    else
        result = read_file(value, host, secret->from_file, err);
    /* A replay sends nothing, so it can run where the secret is not available. */
    if (result < 0 && !(err->code == ENOENT && request->replay))
        return -1;
    if (result == 0 && check_value(value, request, err) < 0)
        return -1;
    *err = (struct error){0};
    size_t length = result < 0 ? USUAL_LENGTH : value->length;
    const char *stand_in = secret_stand_in(&config->arena, secret->name, length);
    copy_bytes(mempcpy(value->both, stand_in, length), result < 0 ? stand_in : value->text, length);
    LIST_ADD(&config->arena, &config->stand_ins, (struct variable){secret->name, stand_in});
    if (request->is_session)
        LIST_ADD(&config->arena, &config->traces, secret_trace_of(secret, value->both + length, length));
    if (secret->from_file)
        LIST_ADD(&config->arena, &config->secret_files, host_locate(host, secret->from_file).path);
    return gateway_config_add_bytes(config, CONFIG_SECRET, secret->name, value->both, 2 * length, err);
}

/* In every variable: the caller may have it under other names too, and the policy may pass those. */
static void overwrite_variables(const struct secret_value *value)
{
    for (char **assignment = environ; value->length && *assignment; assignment++)
        for (char *at = *assignment; *at; at++)
            if (starts_with(at, value->text))
                copy_bytes(at, value->both, value->length);
}

int gateway_config_add_secrets(struct gateway_config *config, const struct host *host,
                               const struct call_request *request, struct error *err)
{
    const struct policy *policy = request->policy;
    size_t count = policy->secrets.count;
    AUTO_FREE struct secret_value *values = memory_alloc(count * sizeof *values);
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++)
        if (add_secret(config, &values[i], &policy->secrets.items[i], host, request, err) < 0)
            result = error_context(err, "secrets.%s", policy->secrets.items[i].name);
    /* Only now, since two secrets may come from one variable; and longest first, as one may hold another. */
    for (size_t length = SECRET_LIMIT; result == 0 && count && length; length--)
        for (size_t i = 0; i < count; i++)
            if (values[i].length == length)
                overwrite_variables(&values[i]);
    explicit_bzero(values, count * sizeof *values);
    if (count)
        wipe_unused_stack();
    return result;
}
