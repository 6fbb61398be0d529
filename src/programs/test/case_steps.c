/* Reads the steps that come before a case's command. */
#include "programs/test/case_steps.h"

#include "lib/policy/quantity.h"

enum {
    MAX_STEPS = 100,
    MAX_EXIT_CODE = 255
};

/* The first three are in the order of enum step_place. */
static const char *const step_keys[] = {"call", "other", "host", "options", "exit_code", NULL};

static int read_step(struct case_step *out, const struct suite_reader *reader, const struct node *node,
                     struct error *err)
{
    if (reader_map(reader, node, "a step", step_keys, err) < 0)
        return -1;
    size_t places = 0;
    for (enum step_place place = STEP_CALL; place <= STEP_HOST; place++) {
        if (node_get(node, step_keys[place])) {
            out->place = place;
            places++;
        }
    }
    const struct node *command = node_get(node, step_keys[out->place]);
    if (places != 1 || !reader_count(command))
        return reader_error(err, reader, node,
                            "a step needs a command under one of 'call', 'other' and 'host'");
    if (command->kind == NODE_SCALAR) {
        LIST_ADD(reader->arena, &out->argv, "sh");
        LIST_ADD(reader->arena, &out->argv, "-c");
    }
    if (reader_list(&out->argv, reader, command, NULL, err) < 0 ||
        reader_list(&out->options, reader, node_get(node, "options"), NULL, err) < 0 ||
        reader_number(&out->exit_code, reader, node_get(node, "exit_code"), quantity_parse_count, err) < 0)
        return -1;
    if (out->exit_code > MAX_EXIT_CODE)
        return reader_error(err, reader, node, "a step's exit_code is a number from 0 to %d", MAX_EXIT_CODE);
    if (out->place == STEP_HOST && out->options.count)
        return reader_error(err, reader, node,
                            "'options' are for tooljail run, so a step on the host has none");
    return 0;
}

int case_steps_read(struct case_step_list *out, const struct suite_reader *reader, const struct node *node,
                    struct error *err)
{
    if (reader_count(node) > MAX_STEPS)
        return reader_error(err, reader, node, "a case has at most %d steps", MAX_STEPS);
    for (size_t i = 0; i < reader_count(node); i++) {
        struct case_step step = {0};
        if (read_step(&step, reader, reader_item(node, i), err) < 0)
            return -1;
        LIST_ADD(reader->arena, out, step);
    }
    return 0;
}
