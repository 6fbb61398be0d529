/*
 * Runs tooljail commit, discard, undo, redo or diff on one staged change. In a child process, because they
 * wait for locks and disks, and enter a user namespace.
 */
#pragma once

#include <jansson.h>

struct service;

/* What the command printed: the `changes` object, or for diff {"text", "base64"}. A failure has `error`. */
typedef void change_command_done(void *owner, json_t *report);

/* Calls DONE exactly once, perhaps before it returns. ID is one that the service made. The VERB "rest" is
 * diff --rest. */
void change_command_start(struct service *service, const char *verb, const char *id,
                          change_command_done *done, void *owner);
