/* Typed values from the nodes of a suite, with errors that give the file and line. */
#pragma once

#include "lib/policy/document.h"
#include "programs/test/case.h"

#define PLACEHOLDER_INPUT "{{input}}"

enum {
    SUITE_MAX_BYTES = 256 << 20 /* of all files, inputs and expectations together */
};

struct suite_reader {
    struct arena *arena;
    const char *name, *directory;   /* of the document */
    const struct case_bytes *input; /* what {{input}} stands for, or NULL */
    bool *input_used;
    size_t *bytes_used;
};

#define reader_error(err, reader, node, ...) node_error(err, (reader)->name, node, __VA_ARGS__)

/* Fails unless NODE is a map of no other than KEYS, which end with NULL. WHAT names it. */
int reader_map(const struct suite_reader *reader, const struct node *node, const char *what,
               const char *const *keys, struct error *err);
/* One value stands for a list of one, and no value for an empty one. */
size_t reader_count(const struct node *list);
const struct node *reader_item(const struct node *list, size_t index);

/* Each of these leaves *OUT alone if NODE is NULL. Only the first takes {{input}}. */
int reader_bytes(struct case_bytes *out, const struct suite_reader *reader, const struct node *node,
                 struct error *err);
int reader_text(const char **out, const struct suite_reader *reader, const struct node *node,
                struct error *err);
int reader_flag(bool *out, const struct suite_reader *reader, const struct node *node, struct error *err);
int reader_number(uint64_t *out, const struct suite_reader *reader, const struct node *node,
                  int (*parse)(uint64_t *, const char *, struct error *), struct error *err);
/* Texts, each one of CHOICES unless that is NULL. */
int reader_list(struct string_list *out, const struct suite_reader *reader, const struct node *node,
                const char *const *choices, struct error *err);
/* Fails unless NODE is one of CHOICES, and returns its index. */
int reader_choice(const struct suite_reader *reader, const struct node *node, const char *const *choices,
                  struct error *err);

/* Counts LENGTH against SUITE_MAX_BYTES. */
int reader_charge(const struct suite_reader *reader, const struct node *node, uint64_t length,
                  struct error *err);
/*
 * Reads the file NAME, which starts from DIRECTORY, or else the document of that name among SHIPPED, and
 * fills in the fixtures' placeholders. Sets the reader's name and directory to the document's.
 */
struct shipped_document;
int reader_open(const struct node **root, struct suite_reader *reader, const char *name,
                const struct shipped_document *shipped, struct error *err);
