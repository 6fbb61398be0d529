/* The events of one call, as JSON lines. Safe from any thread. See tooljail-result(5). */
#pragma once

#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct events {
    int fd; /* or -1, if there is no log */
    const char *id;
    bool (*sink)(void *owner, json_t *event); /* optional: takes each event in place of `fd` */
    void *owner;
    atomic_int error;     /* the errno of a failed write */
    pthread_mutex_t lock; /* zeroed; needed because a pipe makes only short writes atomic */
};

/* Writes one event with FIELDS, which it frees. False if that failed. */
bool events_write(struct events *events, const char *type, json_t *fields);
