/* The certificates that a call trusts, and the files in which the jail's tools find them. */
#include "sandbox/gateway/http/ca_bundle.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <string.h>

#include "lib/base/buffer.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"

enum {
    PEM_LIMIT = 16 << 20,
    JKS_VERSION = 2,
    JKS_TRUSTED_CERTIFICATE = 2
};
#define JKS_MAGIC 0xfeedfeed

static void add(struct ca_bundle *ca_bundle, const unsigned char *der, size_t length, bool extra)
{
    struct certificate copy = {memcpy(arena_alloc(&ca_bundle->arena, length), der, length), length, extra};
    LIST_ADD(&ca_bundle->arena, ca_bundle, copy);
}

static X509 *parse(struct certificate certificate)
{
    return d2i_X509(NULL, &certificate.der, (long)certificate.length);
}

int ca_bundle_read(struct ca_bundle *ca_bundle, int fd, bool extra, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    if (buffer_read(&text, fd, PEM_LIMIT) < 0)
        return error_set(err, errno, "read it");
    size_t first = ca_bundle->count;
    BIO *source = BIO_new_mem_buf(buffer_text(&text), (int)text.length);
    unsigned char *der;
    for (long length; PEM_bytes_read_bio(&der, &length, NULL, PEM_STRING_X509, source, NULL, "");) {
        add(ca_bundle, der, (size_t)length, extra);
        OPENSSL_free(der);
    }
    bool whole = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    BIO_free(source);
    for (size_t i = first; extra && whole && i < ca_bundle->count; i++) {
        X509 *certificate = parse(ca_bundle->items[i]);
        whole = certificate != NULL;
        X509_free(certificate);
    }
    ERR_clear_error();
    if (!whole)
        return error_set(err, 0, "it holds a damaged certificate");
    return extra && ca_bundle->count == first ? error_set(err, 0, "it holds no certificate in PEM form") : 0;
}

void ca_bundle_add(struct ca_bundle *ca_bundle, const X509 *certificate)
{
    unsigned char *der = NULL;
    int length = i2d_X509(certificate, &der);
    if (length > 0)
        add(ca_bundle, der, (size_t)length, true);
    OPENSSL_free(der);
}

static int write_pem(const struct ca_bundle *ca_bundle, int fd)
{
    BIO *text = BIO_new(BIO_s_mem());
    for (size_t i = 0; i < ca_bundle->count; i++)
        PEM_write_bio(text, PEM_STRING_X509, "", ca_bundle->items[i].der, (long)ca_bundle->items[i].length);
    char *bytes = NULL;
    long length = BIO_get_mem_data(text, &bytes);
    int result = fd_write_all(fd, bytes, (size_t)length);
    BIO_free(text);
    return result;
}

static void add_number(struct buffer *out, uint64_t number, size_t size)
{
    while (size--)
        buffer_add(out, &(uint8_t){(uint8_t)(number >> 8 * size)}, 1);
}

static void add_counted(struct buffer *out, const void *bytes, size_t length, size_t size_of_count)
{
    add_number(out, length, size_of_count);
    buffer_add(out, bytes, length);
}

/* A JKS key store. Java sees no trusted certificate in a PKCS #12 file that OpenSSL 3.0 can write. */
static int write_java(const struct ca_bundle *ca_bundle, int fd)
{
    /* The checksum starts from the customary password, in UTF-16, and the format's own salt. */
    static const char seed[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    const size_t skipped = sizeof seed - 1;
    AUTO_BUFFER struct buffer out = {0};
    buffer_add(&out, seed, skipped);
    add_number(&out, JKS_MAGIC, 4);
    add_number(&out, JKS_VERSION, 4);
    add_number(&out, ca_bundle->count, 4);
    for (size_t i = 0; i < ca_bundle->count; i++) {
        char alias[32];
        add_number(&out, JKS_TRUSTED_CERTIFICATE, 4);
        add_counted(&out, alias, (size_t)snprintf(alias, sizeof alias, "%zu", i), 2);
        add_number(&out, 0, 8); /* its date */
        add_counted(&out, "X.509", strlen("X.509"), 2);
        add_counted(&out, ca_bundle->items[i].der, ca_bundle->items[i].length, 4);
    }
    unsigned char checksum[SHA_DIGEST_LENGTH] = {0};
    SHA1((const unsigned char *)out.data, out.length, checksum);
    buffer_add(&out, checksum, sizeof checksum);
    return fd_write_all(fd, out.data + skipped, out.length - skipped);
}

static int write_chromium_policy(const struct ca_bundle *ca_bundle, int fd)
{
    json_t *list = json_array();
    for (size_t i = 0; i < ca_bundle->count; i++)
        json_array_append_new(list,
                              text_base64((const char *)ca_bundle->items[i].der, ca_bundle->items[i].length));
    AUTO_JSON json_t *policy = json_pack("{so}", "CACertificates", list);
    return text_write_json_line(fd, policy);
}

int ca_bundle_write(const struct ca_bundle *ca_bundle, enum ca_bundle_file file, int fd)
{
    AUTO_ARENA struct arena arena = {0};
    struct ca_bundle extra = {0};
    for (size_t i = 0; i < ca_bundle->count; i++)
        if (ca_bundle->items[i].is_extra)
            LIST_ADD(&arena, &extra, ca_bundle->items[i]);
    switch (file) {
    case CA_BUNDLE_PEM:
        return write_pem(ca_bundle, fd);
    case CA_BUNDLE_JAVA:
        return write_java(ca_bundle, fd);
    case CA_BUNDLE_CA_PEM:
        return write_pem(&(struct ca_bundle){.items = &ca_bundle->items[ca_bundle->count - 1], .count = 1},
                         fd);
    case CA_BUNDLE_EXTRA_PEM:
        return write_pem(&extra, fd);
    case CA_BUNDLE_CHROMIUM:
        return write_chromium_policy(&extra, fd);
    default:
        return ca_bundle_write_nss(&extra, fd);
    }
}

void ca_bundle_fill_store(const struct ca_bundle *ca_bundle, size_t count, X509_STORE *store)
{
    for (size_t i = 0; i < count; i++) {
        X509 *certificate = parse(ca_bundle->items[i]);
        if (certificate)
            X509_STORE_add_cert(store, certificate);
        X509_free(certificate);
    }
    ERR_clear_error();
}
