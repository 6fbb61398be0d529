/*
 * The sessions of one state directory, which no jail can see. In its `sessions` each has a socket, and a
 * record that its supervisor keeps locked. A record that is not locked is that of a session which has ended
 * without a `stop`, and stays until that has been said.
 */
#pragma once

#include <jansson.h>

#include "lib/base/memory.h"

/* A service's session is registered under its name and this, so that no client can join another's. */
#define SESSION_OF_SERVICE "@service"

enum {
    SESSION_NAME_MAX = 64
};

/* Checks a name as a user gives it: letters, digits, '.', '_' and '-', and first a letter or a digit. */
int session_check_name(const char *name, struct error *err);
/* The registered names, sorted. */
int session_list(struct string_list *out, struct arena *arena, const char *state, struct error *err);
/* A connection to a live session, blocking and close-on-exec. Fails with ENOENT if there is none. */
int session_connect(const char *state, const char *name, struct error *err);
/*
 * The record of the session, or NULL if there is none: {"name", "id", "pid", "workdir", "policy", "started",
 * "has_options", "memory", "is_live"}; once it is built "writable", "ask_timeout_ms", and those of "record",
 * "replay" and "cgroup" that it has; and unless it is live "reason", which completes "the session ended ...",
 * and "result" as for SESSION_STOP, if it could make one.
 */
json_t *session_read_record(const char *state, const char *name);
/* Removes the record of a session that has ended. */
void session_forget(const char *state, const char *name);

/* A name that has been taken, for session_serve. */
struct session_claim {
    int directory, record, listener;
    json_t *previous; /* or NULL: the record of the last session of this name, which has ended */
};

/* Fails with EEXIST if the session is live, or is just starting or ending. Then connect, or try again. */
int session_claim(struct session_claim *out, const char *state, const char *name, struct error *err);
/* For the starter, after the fork. It leaves the name taken. */
void session_claim_close(struct session_claim *claim);
/* Replaces the record. */
int session_claim_write(const struct session_claim *claim, const json_t *record, struct error *err);
/* Takes no more connections. */
void session_claim_withdraw(struct session_claim *claim, const char *name);
/* Gives the name up. With KEEPS_RECORD the next use learns of this session's end. */
void session_claim_release(struct session_claim *claim, const char *name, bool keeps_record);
/* The same for a session that could not start: the record is again that of the one before. */
void session_claim_give_back(struct session_claim *claim, const char *name);
