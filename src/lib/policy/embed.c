/*
 * A build tool: given ARRAY and NAME.yaml..., prints their trees as that array in C, for shipped.h.
 *
 * Nearly every call loads `default`, and scanning its YAML would be two thirds of that cost.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/policy/document.h"

/* Appends each node's text to TEXTS. */
static void print_node(const struct node *node, struct buffer *texts)
{
    printf("{%zu, %zu, %zu, %zu, %d, %d, %d},\n", texts->length, node->count, node->line, node->column,
           (int)node->kind, node->plain, node->folded);
    buffer_add(texts, node->text, strlen(node->text) + 1);
    for (size_t i = 0; i < node->count; i++) {
        if (node->kind == NODE_MAP)
            print_node(node->items[i].key, texts);
        print_node(node->items[i].value, texts);
    }
}

/* As an array, since C promises only 4095 bytes for a literal. */
static void print_text(const char *text, size_t length)
{
    printf("(const char[]){");
    for (size_t i = 0; i < length; i++)
        printf("'\\%o',%s", (unsigned char)text[i], text[i] ? "" : "\n");
    printf("0}");
}

static int print_policy(const char *path, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    const struct node *root;
    if (fd < 0)
        return error_set(err, errno, "open %s", path);
    if (document_read(&root, &arena, path, fd, err) < 0)
        return -1;
    AUTO_BUFFER struct buffer texts = {0};
    printf("{");
    print_text(path_name(path), strcspn(path_name(path), "."));
    printf(", (const struct shipped_node[]){\n");
    print_node(root, &texts);
    printf("}, ");
    print_text(texts.data, texts.length);
    printf("},\n");
    return 0;
}

int main(int argc, char **argv)
{
    printf("#include \"lib/policy/shipped.h\"\n\nconst struct shipped_document %s[] = {\n", argv[1]);
    for (int i = 2; i < argc; i++) {
        struct error err;
        if (print_policy(argv[i], &err) < 0) {
            fprintf(stderr, "%s\n", err.message);
            return 1;
        }
    }
    printf("{0}};\n");
    return fflush(stdout) != 0;
}
