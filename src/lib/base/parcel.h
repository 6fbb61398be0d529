/* Carries a struct, and what it points at, to a child that runs the same program. The receiver trusts the
 * sender. */
#pragma once

#include "lib/base/buffer.h"

#define AUTO_PARCEL __attribute__((cleanup(parcel_free)))

/* A zeroed parcel is empty. Places in it are offsets. */
struct parcel {
    struct buffer bytes, pointers;
};

/* Copies the outermost struct, to the place 0. Each pointer in it that the receiver uses must then be
 * followed. */
void parcel_start(struct parcel *parcel, const void *outermost, size_t size);
/* Copies the SIZE bytes that the pointer at PLACE points at, unless it is NULL, and returns their place. */
size_t parcel_follow(struct parcel *parcel, size_t place, size_t size);
/* The same for a string. */
void parcel_follow_text(struct parcel *parcel, size_t place);
/* Returns a file with the parcel in it. Sets errno. */
int parcel_seal(struct parcel *parcel);
void parcel_free(struct parcel *parcel);

/* The outermost struct in FILE, for the life of the process; or NULL. Sets errno. */
void *parcel_open(int file);
