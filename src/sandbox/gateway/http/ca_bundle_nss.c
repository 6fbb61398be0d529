/*
 * Trusted certificates as NSS keeps them: PKCS #11 objects in an SQLite table. The attribute 0x81 is the
 * column a81, and a number is four bytes, the highest first.
 */
#include "sandbox/gateway/http/ca_bundle.h"

#include <errno.h>
#include <openssl/sha.h>
#include <openssl/x509v3.h>
#include <sqlite3.h>

#include "lib/base/fd.h"

/* A lookup fails if it names a column that is not there, so these are all that NSS asks of a certificate. */
static const char create_table[] =
    "CREATE TABLE nssPublic (id PRIMARY KEY, a0, a1, a2, a3, a10, a11, a12, a80, a81, a82, a86, a87, a100, "
    "a101,"
    " a102, a170, ace534351, ace534352, ace534353, ace536358, ace536359, ace53635a, ace53635b, ace536360,"
    " ace5363b4, ace5363b5)";

/* Both begin: class, on the token, not private, modifiable, label, issuer, serial number. */
static const char insert_certificate[] =
    "INSERT INTO nssPublic (id, a0, a1, a2, a170, a3, a81, a82, a80, a101, a11) VALUES"
    " (2 * ?1, x'00000001', x'01', x'00', x'01', CAST('tooljail ' || ?1 AS BLOB), ?2, ?3, x'00000000', ?4, "
    "?5)";
/* For servers, it is trusted as an issuer or as a peer. For clients, code and mail it is not. */
static const char insert_trust[] =
    "INSERT INTO nssPublic (id, a0, a1, a2, a170, a3, a81, a82, ace5363b4, ace536358, ace536359, ace53635a,"
    " ace53635b, ace536360) VALUES (2 * ?1 + 1, x'ce534353', x'01', x'00', x'01', CAST('tooljail ' || ?1 AS "
    "BLOB),"
    " ?2, ?3, ?4, ?5, x'ce534353', x'ce534353', x'ce534353', x'00')";
static const unsigned char trusted_issuer[] = {0xce, 0x53, 0x43, 0x52};
static const unsigned char trusted_peer[] = {0xce, 0x53, 0x43, 0x51};

enum {
    BLOBS_PER_ROW = 4
};

struct blob {
    const unsigned char *bytes;
    size_t length;
};

static bool insert(sqlite3 *database, const char *sql, size_t number, const struct blob blobs[BLOBS_PER_ROW])
{
    sqlite3_stmt *statement = NULL;
    bool done = sqlite3_prepare_v2(database, sql, -1, &statement, NULL) == SQLITE_OK &&
                sqlite3_bind_int64(statement, 1, (sqlite3_int64)number) == SQLITE_OK;
    for (int i = 0; done && i < BLOBS_PER_ROW; i++)
        done = sqlite3_bind_blob64(statement, i + 2, blobs[i].bytes, blobs[i].length, SQLITE_STATIC) ==
               SQLITE_OK;
    done = done && sqlite3_step(statement) == SQLITE_DONE;
    sqlite3_finalize(statement);
    return done;
}

static bool add_certificate(sqlite3 *database, size_t number, struct certificate given)
{
    struct blob whole = {given.der, given.length}, issuer, subject;
    unsigned char hash[SHA_DIGEST_LENGTH], *serial = NULL;
    X509 *parsed = d2i_X509(NULL, &given.der, (long)given.length);
    int length = parsed ? i2d_ASN1_INTEGER(X509_get0_serialNumber(parsed), &serial) : 0;
    bool done = length > 0 && SHA1(whole.bytes, whole.length, hash) &&
                X509_NAME_get0_der(X509_get_issuer_name(parsed), &issuer.bytes, &issuer.length) &&
                X509_NAME_get0_der(X509_get_subject_name(parsed), &subject.bytes, &subject.length);
    if (done) {
        struct blob level = {X509_check_ca(parsed) ? trusted_issuer : trusted_peer, sizeof trusted_peer};
        const struct blob of_certificate[] = {issuer, {serial, (size_t)length}, subject, whole};
        const struct blob of_trust[] = {issuer, {serial, (size_t)length}, {hash, sizeof hash}, level};
        done = insert(database, insert_certificate, number, of_certificate) &&
               insert(database, insert_trust, number, of_trust);
    }
    OPENSSL_free(serial);
    X509_free(parsed);
    return done;
}

int ca_bundle_write_nss(const struct ca_bundle *ca_bundle, int fd)
{
    sqlite3 *database = NULL;
    bool done = sqlite3_open(":memory:", &database) == SQLITE_OK &&
                sqlite3_exec(database, create_table, NULL, NULL, NULL) == SQLITE_OK;
    for (size_t i = 0; done && i < ca_bundle->count; i++)
        done = add_certificate(database, i + 1, ca_bundle->items[i]);
    sqlite3_int64 size = 0;
    unsigned char *bytes = done ? sqlite3_serialize(database, "main", &size, 0) : NULL;
    sqlite3_close(database);
    errno = ENOMEM;
    int result = bytes ? fd_write_all(fd, bytes, (size_t)size) : -1;
    sqlite3_free(bytes);
    return result;
}
