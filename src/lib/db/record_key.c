/* The key file of a call store or a ledger, and digests under it. */
#include "lib/db/record_key.h"

#include <errno.h>
#include <fcntl.h>
#include <sha2.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"

enum {
    INNER_PAD = 0x36,
    OUTER_PAD = 0x5c
};

/* Syncs the file and its directory, so that a power cut cannot keep a record but lose its key. */
static int create_key(struct record_key *out, int file, const char *path, struct error *err)
{
    char parent[PATH_MAX];
    AUTO_FD int directory = open(path_parent(parent, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory >= 0 && getrandom(out->bytes, sizeof out->bytes, 0) == sizeof out->bytes &&
        fd_write_all(file, out->bytes, sizeof out->bytes) == 0 && fsync(file) == 0 && fsync(directory) == 0)
        return 0;
    error_format(err, errno, "make the key %s", path);
    if (ftruncate(file, 0) < 0)
        return error_advise(err, "remove it");
    return error_advise(err, "see that its disk has room, and works");
}

int record_key_load(struct record_key *out, const char *path, bool create, struct error *err)
{
    AUTO_FD int file = open(path, (create ? O_RDWR | O_CREAT : O_RDONLY) | O_NOFOLLOW | O_CLOEXEC, 0600);
    /* The lock ensures that of several processes which find it empty, only the first fills it. */
    if (file < 0 || flock(file, create ? LOCK_EX : LOCK_SH) < 0)
        return error_set(err, errno, "open the key %s", path);
    ssize_t length = read(file, out->bytes, sizeof out->bytes);
    if (length < 0)
        return error_set(err, errno, "read the key %s", path);
    if (length == 0 && create)
        return create_key(out, file, path, err);
    if (length == 0)
        return error_set(err, ENOENT, "read the key %s", path);
    if (length != sizeof out->bytes)
        return error_set(err, 0, "the key %s is cut short; restore a copy of it", path);
    return 0;
}

static void start_padded(SHA2_CTX *context, const struct record_key *key, uint8_t pad)
{
    uint8_t block[SHA256_BLOCK_LENGTH] = {0};
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = i < sizeof key->bytes ? key->bytes[i] ^ pad : pad;
    SHA256Init(context);
    SHA256Update(context, block, sizeof block);
}

/* Leaves OUTER ready to be finished. */
static void start_hmac(SHA2_CTX *outer, const struct record_key *key, const void *bytes, size_t length)
{
    SHA2_CTX inner;
    uint8_t digest[SHA256_DIGEST_LENGTH];
    start_padded(&inner, key, INNER_PAD);
    SHA256Update(&inner, bytes, length);
    SHA256Final(digest, &inner);
    start_padded(outer, key, OUTER_PAD);
    SHA256Update(outer, digest, sizeof digest);
}

struct record_key record_key_derive(const struct record_key *key, const char *purpose)
{
    SHA2_CTX context;
    struct record_key derived;
    start_hmac(&context, key, purpose, strlen(purpose));
    SHA256Final(derived.bytes, &context);
    return derived;
}

void record_key_digest(char out[RECORD_DIGEST_SIZE], const struct record_key *key, const void *bytes,
                       size_t length)
{
    SHA2_CTX context;
    start_hmac(&context, key, bytes, length);
    SHA256End(&context, out);
}
