/* A parcel's file is its bytes, then the places of its pointers, then the length of the bytes. */
#include "lib/base/parcel.h"

#include <stdalign.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/fd.h"

static size_t add(struct parcel *parcel, const void *bytes, size_t size)
{
    static const char padding[alignof(max_align_t)];
    size_t place = parcel->bytes.length;
    buffer_add(&parcel->bytes, bytes, size);
    buffer_add(&parcel->bytes, padding, -size % sizeof padding);
    return place;
}

static const char *pointer_at(const struct parcel *parcel, size_t place)
{
    const char *pointer;
    memcpy(&pointer, parcel->bytes.data + place, sizeof pointer);
    return pointer;
}

void parcel_start(struct parcel *parcel, const void *outermost, size_t size)
{
    add(parcel, outermost, size);
}

size_t parcel_follow(struct parcel *parcel, size_t place, size_t size)
{
    const char *pointer = pointer_at(parcel, place);
    if (!pointer)
        return 0;
    size_t target = add(parcel, pointer, size);
    memcpy(parcel->bytes.data + place, &target, sizeof target);
    buffer_add(&parcel->pointers, &place, sizeof place);
    return target;
}

void parcel_follow_text(struct parcel *parcel, size_t place)
{
    const char *text = pointer_at(parcel, place);
    parcel_follow(parcel, place, text ? strlen(text) + 1 : 0);
}

int parcel_seal(struct parcel *parcel)
{
    buffer_add(&parcel->pointers, &parcel->bytes.length, sizeof parcel->bytes.length);
    buffer_add(&parcel->bytes, parcel->pointers.data, parcel->pointers.length);
    return fd_holding("parcel", parcel->bytes.data, parcel->bytes.length);
}

void parcel_free(struct parcel *parcel)
{
    buffer_free(&parcel->bytes);
    buffer_free(&parcel->pointers);
}

void *parcel_open(int file)
{
    struct stat status;
    if (fstat(file, &status) < 0)
        return NULL;
    size_t *words =
        mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
    if (words == MAP_FAILED)
        return NULL;
    size_t last = (size_t)status.st_size / sizeof *words - 1;
    for (size_t i = words[last] / sizeof *words; i < last; i++)
        words[words[i] / sizeof *words] += (uintptr_t)words;
    return words;
}
