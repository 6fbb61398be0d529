/*
 * Allocation: single blocks, arenas, and lists that grow in an arena.
 *
 * None of these returns NULL. Running out of memory is the one failure that ends the process from below
 * the command layer (status 125). That fails closed, because a jail dies with its supervisor.
 */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "lib/base/error.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define AUTO_FREE __attribute__((cleanup(memory_release)))
#define AUTO_ARENA __attribute__((cleanup(arena_free)))

/* Zeroed. */
__attribute__((returns_nonnull)) void *memory_alloc(size_t size);
/* Not zeroed: the malloc to give a library. */
__attribute__((returns_nonnull)) void *memory_alloc_raw(size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *block, size_t size);
__attribute__((returns_nonnull, format(printf, 1, 0))) char *memory_format(const char *format,
                                                                           va_list arguments);
/* Frees *POINTER; the destructor behind AUTO_FREE. */
void memory_release(void *pointer);

/* Many allocations with one lifetime. A zeroed arena is empty. */
struct arena {
    struct arena_block *blocks;
};

/* Zeroed. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size);
__attribute__((returns_nonnull)) char *arena_copy(struct arena *arena, const char *text);
__attribute__((returns_nonnull)) char *arena_copy_n(struct arena *arena, const char *text, size_t length);
__attribute__((returns_nonnull)) PRINTF(2) char *arena_printf(struct arena *arena, const char *format, ...);
void arena_free(struct arena *arena);

/* Returns ITEMS, or a copy of them, with room for one more. */
__attribute__((returns_nonnull)) void *arena_grow(struct arena *arena, void *items, size_t count,
                                                  size_t size);

/* A list is any struct with `items` and `count`; a zeroed one is empty. Growing may move the items. */
#define LIST(type)                                                                                           \
    struct {                                                                                                 \
        __typeof__(type) *items;                                                                             \
        size_t count;                                                                                        \
    }
#define LIST_ADD(arena, list, ...)                                                                           \
    ((list)->items = arena_grow((arena), (list)->items, (list)->count, sizeof(__typeof__(*(list)->items))),  \
     (list)->items[(list)->count] = (__VA_ARGS__), (void)(list)->count++)

struct string_list {
    const char **items;
    size_t count;
};

/* An array of strings, as a pointer to a read-only list. */
#define STRING_LIST(array) (&(const struct string_list){(const char **)(array), COUNT(array)})

bool string_list_has(const struct string_list *list, const char *text);
/* In a list whose items have a string as their first member, the first with NAME there; or NULL. */
#define LIST_FIND(list, name) list_find((list).items, (list).count, sizeof(__typeof__(*(list).items)), name)
void *list_find(const void *items, size_t count, size_t size, const char *name);
