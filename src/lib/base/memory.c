/* Allocation: single blocks, arenas, and lists that grow in an arena. */
#include "lib/base/memory.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
#ifdef __SANITIZE_ADDRESS__
    BLOCK_SIZE = 0, /* a block for each allocation, so that overruns are seen */
#else
    BLOCK_SIZE = 16384,
#endif
    FIRST_CAPACITY = 8
};

struct arena_block {
    struct arena_block *next;
    size_t used, size;
    alignas(max_align_t) char data[];
};

static void *exit_if_null(void *block)
{
    if (block)
        return block;
    fputs("tooljail: out of memory\n", stderr);
    _exit(125);
}

void *memory_alloc(size_t size)
{
    return exit_if_null(calloc(1, size ? size : 1));
}

void *memory_alloc_raw(size_t size)
{
    return memory_resize(NULL, size);
}

void *memory_resize(void *block, size_t size)
{
    return exit_if_null(realloc(block, size ? size : 1));
}

char *memory_format(const char *format, va_list arguments)
{
    char *text;
    return exit_if_null(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

void memory_release(void *pointer)
{
    free(*(void **)pointer);
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size_t padded = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    struct arena_block *block = arena->blocks;
    if (!block || block->used + padded > block->size) {
        size_t room = padded > BLOCK_SIZE ? padded : BLOCK_SIZE;
        block = memory_alloc_raw(sizeof *block + room);
        *block = (struct arena_block){.next = arena->blocks, .size = room};
        arena->blocks = block;
    }
    block->used += padded;
    return memset(block->data + block->used - padded, 0, padded);
}

char *arena_copy_n(struct arena *arena, const char *text, size_t length)
{
    return memcpy(arena_alloc(arena, length + 1), text, length);
}

char *arena_copy(struct arena *arena, const char *text)
{
    return arena_copy_n(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = memory_format(format, arguments);
    va_end(arguments);
    char *copy = arena_copy(arena, text);
    free(text);
    return copy;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
}

/* The capacity is not stored: a list is full when its count is a power of two. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size)
{
    if (count == 0)
        return arena_alloc(arena, FIRST_CAPACITY * size);
    if (count < FIRST_CAPACITY || (count & (count - 1)))
        return items;
    return memcpy(arena_alloc(arena, 2 * count * size), items, count * size);
}

bool string_list_has(const struct string_list *list, const char *text)
{
    return LIST_FIND(*list, text) != NULL;
}

void *list_find(const void *items, size_t count, size_t size, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        void *item = (char *)items + i * size;
        if (strcmp(*(const char **)item, name) == 0)
            return item;
    }
    return NULL;
}
