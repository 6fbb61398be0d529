/* Recordings, in HAR 1.2: har_record.c writes one, and har_replay.c answers from one. */
#pragma once

#include "lib/base/buffer.h"
#include "sandbox/gateway/http/message.h"

enum {
    HAR_LIMIT = 512 << 20,            /* bytes of a recording, and of the bodies that wait to get into it */
    HAR_REQUEST_TEXT_LIMIT = 1 << 20, /* of a longer request body, only the hash is kept */
    HAR_HASH_SIZE = 65
};

/* A response that the gateway generates. */
struct local_response {
    struct head head;
    const char *body; /* it must outlive the connection */
    size_t length;
    bool cut;   /* the connection ends before the body does; with the status 0, before the head */
    bool reset; /* and in a reset */
};

/* One exchange while it is being recorded. */
struct har_capture {
    uint64_t started_unix_ms, started_us, answered_us;
    const char *url;
    const struct head *request; /* as the tool sent it */
    struct head response;       /* as the tool got it; its status is 0 until then */
    struct buffer sent, received;
    uint64_t sent_length;
    const char *sent_sha256; /* NULL unless the whole body came */
    bool unanswered;         /* the host ended the connection with no response */
    bool reset;              /* it ended the connection with a reset */
};

struct recorder {
    int fd;      /* -1 if nothing is recorded */
    size_t end;  /* of the last entry */
    size_t held; /* in all captures */
};

/* Empties the file. From here on it is a whole recording after each entry, whatever ends the call. */
int recorder_start(struct recorder *recorder, struct error *err);
/* Appends PART to BODY, which is one of a capture's two. */
int recorder_keep(struct recorder *recorder, struct buffer *body, struct evbuffer *part, struct error *err);
/* Writes CAPTURE if it has a response or is `unanswered`, and frees its bodies. WHOLE: it was not cut. */
int recorder_finish(struct recorder *recorder, struct har_capture *capture, bool whole, struct error *err);

struct replay_entry {
    const char *method, *url;
    bool has_sent_url;         /* or else `url` is from har_normal_url */
    struct string_list hashes; /* that the request's body may have; with none, any matches */
    const char *range;         /* or NULL: the reply is a part, and only for a request with this Range */
    const char *error;         /* or NULL: why the recording cannot give the reply */
    bool unanswered;           /* it has an error, and counts only where no other entry matches */
    bool revalidates;          /* a 304, which a request with no condition gets as 200 or as the error */
    struct local_response reply;
    bool used;
};

struct replay {
    struct arena arena;
    struct replay_entry *items;
    size_t count;
};

/* FD is the file at the absolute PATH, beside which its attachments are. With a NULL PATH it has none. */
int replay_load(struct replay *out, int fd, const char *path, struct error *err);
/* Uses up the first entry for REQUEST. Without one that is whole, returns NULL and sets *WHY. */
const struct local_response *replay_find(struct replay *replay, const struct head *request, const char *url,
                                         const char *sha256, const char **why);
/* A SHA-256 DIGEST, as a recording has it. */
void har_format_hash(char out[HAR_HASH_SIZE], const unsigned char *digest);
