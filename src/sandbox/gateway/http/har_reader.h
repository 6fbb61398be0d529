/*
 * What the parts that read a recording share. Programs differ in what they write, so a field of the wrong
 * type counts as absent, and what is wrong with one entry is reported only to the request that needs it.
 */
#pragma once

#include "lib/base/text.h"
#include "sandbox/gateway/http/har.h"

/* U+FFFF, which har_parse puts in the place of what is no character. */
#define HAR_REPAIR "\xef\xbf\xbf"

struct har_reader {
    struct arena *arena;
    const char *creator;
    bool is_own;      /* tooljail wrote it, so it has each exchange just as it was */
    bool repaired;    /* it holds a HAR_REPAIR that the file does not */
    int directory;    /* the file's, or -1 */
    json_t *attached; /* for the name of each attachment that has been read, its place in `attachments` */
    LIST(struct har_body) attachments;
    size_t attached_bytes;
};

struct har_body {
    const char *bytes; /* NULL if the recording has none */
    size_t length;
    bool is_text;      /* the recording has it as characters, not as bytes */
    const char *error; /* or NULL: why it is unavailable */
};

/* har_fields.c */
json_t *har_parse(int fd, bool *repaired, struct error *err);
/* The member KEY, or "" unless it is a string without a NUL. */
const char *har_text(const json_t *object, const char *key);
/* The member KEY, which may be digits in a string; or -1. */
double har_number(const json_t *object, const char *key);
/* HOLDER is a `content` or a `postData`. */
struct har_body har_read_body(struct har_reader *reader, const json_t *holder);

/* har_request.c: false if there is no method or no URL. */
bool har_read_request(struct replay_entry *out, struct har_reader *reader, const json_t *request);
/* The one spelling in which URLs are compared with another program's. */
const char *har_normal_url(struct arena *arena, const char *url);

/* har_response.c: OUT has the request of ENTRY already. */
void har_read_response(struct replay_entry *out, struct har_reader *reader, const json_t *entry);
