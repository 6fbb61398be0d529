/*
 * A build tool: given ARRAY and NAME.yaml..., prints their trees as that array in C, for shipped.h.
 *
 * Nearly every call loads `default`, and scanning its YAML would be two thirds of that cost.
 */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/policy/document.h"

static void print_string(const char *text, size_t length)
{
    putchar('"');
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)text[i];
        printf(isprint(c) && !strchr("\"\\?", c) ? "%c" : "\\%03o", c);
    }
    putchar('"');
}

static void print_node(const struct node *node)
{
    if (!node) {
        printf("NULL");
        return;
    }
    printf("&(const struct node){.kind = %d, .line = %zu, .column = %zu, .plain = %d, .folded = %d, .text = ",
           (int)node->kind, node->line, node->column, node->plain, node->folded);
    print_string(node->text, strlen(node->text));
    if (node->count)
        printf(", .count = %zu, .items = (struct node_item *)(const struct node_item[]){\n", node->count);
    for (size_t i = 0; i < node->count; i++) {
        printf("{");
        print_node(node->items[i].key);
        printf(", ");
        print_node(node->items[i].value);
        printf("},\n");
    }
    printf(node->count ? "}}" : "}");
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
    printf("{");
    print_string(path_name(path), strcspn(path_name(path), "."));
    printf(", ");
    print_node(root);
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
