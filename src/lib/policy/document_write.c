/* Writes a JSON value as YAML, through libyaml's emitter. */
#include "lib/policy/document.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

static bool emit_value(yaml_emitter_t *emitter, json_t *value, bool in_list);

/* Whether any YAML reader, not only ours, would take TEXT for a string if it had no quotes. */
static bool is_plainly_a_string(const char *text)
{
    static const char *const typed[] = {"null", "true", "false", "yes",  "no",  "on",
                                        "off",  "y",    "n",     ".inf", ".nan"};
    for (size_t i = 0; i < COUNT(typed); i++)
        if (strcasecmp(text, typed[i]) == 0)
            return false;
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("/._-", *c))
            return false;
    if (isalpha((unsigned char)text[text[0] == '.']) || text[0] == '/')
        return true;
    /* A number with a unit. A leading zero might start 0xff. */
    return text[0] >= '1' && text[0] <= '9' && isalpha((unsigned char)text[strlen(text) - 1]);
}

static bool emit_scalar(yaml_emitter_t *emitter, const char *text, bool plain)
{
    yaml_event_t event;
    yaml_scalar_style_t style = plain ? YAML_PLAIN_SCALAR_STYLE : YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    return yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, -1, 1, 1, style) &&
           yaml_emitter_emit(emitter, &event);
}

static bool emit_list(yaml_emitter_t *emitter, json_t *list)
{
    yaml_event_t event;
    bool ok = yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_SEQUENCE_STYLE) &&
              yaml_emitter_emit(emitter, &event);
    for (size_t i = 0; ok && i < json_array_size(list); i++)
        ok = emit_value(emitter, json_array_get(list, i), true);
    return ok && yaml_sequence_end_event_initialize(&event) && yaml_emitter_emit(emitter, &event);
}

static bool emit_map(yaml_emitter_t *emitter, json_t *map, yaml_mapping_style_t style)
{
    yaml_event_t event;
    bool ok = yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, style) &&
              yaml_emitter_emit(emitter, &event);
    for (void *at = json_object_iter(map); ok && at; at = json_object_iter_next(map, at)) {
        const char *key = json_object_iter_key(at);
        ok = emit_scalar(emitter, key, is_plainly_a_string(key)) &&
             emit_value(emitter, json_object_iter_value(at), false);
    }
    return ok && yaml_mapping_end_event_initialize(&event) && yaml_emitter_emit(emitter, &event);
}

static bool emit_value(yaml_emitter_t *emitter, json_t *value, bool in_list)
{
    if (json_is_array(value))
        return emit_list(emitter, value);
    if (json_is_object(value))
        return emit_map(emitter, value, in_list ? YAML_FLOW_MAPPING_STYLE : YAML_BLOCK_MAPPING_STYLE);
    if (json_is_string(value))
        return emit_scalar(emitter, json_string_value(value), is_plainly_a_string(json_string_value(value)));
    AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
    return text && emit_scalar(emitter, text, true);
}

static int add_output(void *out, unsigned char *bytes, size_t length)
{
    buffer_add(out, bytes, length);
    return 1;
}

int document_write(struct buffer *out, json_t *value, struct error *err)
{
    yaml_emitter_t emitter;
    yaml_event_t event;
    if (!yaml_emitter_initialize(&emitter))
        return error_set(err, 0, "write YAML: out of memory");
    yaml_emitter_set_output(&emitter, add_output, out);
    yaml_emitter_set_width(&emitter, -1);
    yaml_emitter_set_unicode(&emitter, 0); /* escapes all that a terminal might act on */
    bool ok = yaml_emitter_open(&emitter) &&
              yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1) &&
              yaml_emitter_emit(&emitter, &event) && emit_value(&emitter, value, false) &&
              yaml_document_end_event_initialize(&event, 1) && yaml_emitter_emit(&emitter, &event) &&
              yaml_emitter_close(&emitter);
    if (!ok)
        error_format(err, 0, "write YAML: %s", emitter.problem ? emitter.problem : "out of memory");
    yaml_emitter_delete(&emitter);
    return ok ? 0 : -1;
}
