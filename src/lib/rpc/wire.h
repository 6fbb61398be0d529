/* JSON-RPC, a message a line, for those who talk to the service. See tooljail-protocol(7). */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <sys/un.h>

#include "lib/base/text.h"

/* How the name ends of the socket that tooljail-flow gives its program. */
#define WIRE_FLOW_SUFFIX ".flow"

/* Splits a stream into lines. A zeroed reader is empty; free `bytes` to make it so again. */
struct wire_reader {
    struct buffer bytes;
    size_t taken, searched; /* where the next line starts, and how far it is known to have no end */
};

/* One read(2) of FD. Sets errno. */
ssize_t wire_read(struct wire_reader *reader, int fd);
/* The next whole line and its length, or NULL. It lasts until the next read. */
const char *wire_next_line(struct wire_reader *reader, size_t *length);
/* A newline or a NUL follows LINE. */
bool wire_is_blank(const char *line, size_t length);
/* Any value, since one that is no request is still no parse error. */
json_t *wire_parse(const char *line, size_t length, json_error_t *problem);

/* Whether PATH, which may be NULL, names a socket of tooljail-flow's. */
bool wire_is_flow(const char *path);
/* Fails, and sets errno, if PATH is too long. */
bool wire_address(struct sockaddr_un *out, const char *path);
/* Returns a descriptor that does not block. Nothing may be at PATH. Sets the umask for a moment. */
int wire_listen(const char *path, mode_t mode, struct error *err);
/* Returns the descriptor. An error's code is the errno of connect(2). */
int wire_connect(const char *path, struct error *err);
/* Frees PARAMS. False if the peer has gone, which also shows at the next read, after whatever it still said.
 */
bool wire_send(int fd, int id, const char *method, json_t *params);
/* A response. With a NULL ID it has none. Frees DATA, which may be NULL. */
json_t *wire_error(json_t *id, int code, const char *message, json_t *data);

/* The string at KEY of OBJECT, or "". OBJECT may be anything, or NULL. */
const char *wire_text(const json_t *object, const char *key);
bool wire_text_is(const json_t *object, const char *key, const char *text);
/* The integer there, or 0. */
uint64_t wire_count(const json_t *object, const char *key);
/* Appends the exact bytes of an object that has `base64`, or else `text`. */
void wire_add_bytes(struct buffer *out, const json_t *object);
/* The same for a result's stream, with a line where its middle was left out. */
void wire_add_marked_bytes(struct buffer *out, const json_t *stream);
/* Makes such an object: `text`, and `base64` too where BYTES are not UTF-8. */
json_t *wire_bytes(const char *bytes, size_t length);
