/* The events of one call, as JSON lines. Safe from any thread. See tooljail-result(5). */
#pragma once

#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct events {
    int fd; /* -1: nobody listens */
    const char *id;
    atomic_int error;     /* why one could not be written */
    pthread_mutex_t lock; /* zeroed; a pipe keeps only short writes whole */
};

/* Writes one event with FIELDS, which it frees. False if that failed. */
bool events_write(struct events *events, const char *type, json_t *fields);
