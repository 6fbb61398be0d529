/* The tools that a model sees, and their translation to and from the service's methods. */
#pragma once

#include "base/text.h"

struct tool {
    const char *name, *description;
    const struct tool_argument *arguments; /* ends with a NULL name */
    json_t *(*output_schema)(void);
    bool read_only;

    const char *method;
    /* The method's params. They are built key by key, so that no argument can reach another param. */
    json_t *(*translate)(const json_t *arguments);
    /* The tool's result, from the method's. */
    json_t *(*present)(const json_t *arguments, json_t *result);
};

json_t *tools_list(void);
/* The tool that the params of a `tools/call` name, or NULL. */
const struct tool *tools_find(const json_t *params);
int tools_check_arguments(const struct tool *tool, json_t *arguments, struct error *err);
/* A tool's result that says only what went wrong. */
json_t *tools_failure(const char *message);
