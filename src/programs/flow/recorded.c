/* What the ledger keeps of what may be secret: a step's request, and a program's stdin. */
#include "programs/flow/recorded.h"

#include <openssl/evp.h>
#include <stdlib.h>

#include "lib/base/member.h"
#include "lib/base/memory.h"
#include "lib/db/withhold.h"
#include "programs/flow/request_digest.h"

#define AUTO_CIPHER __attribute__((cleanup(free_cipher))) EVP_CIPHER_CTX

enum {
    DIGEST_DIGITS = 32,
    NONCE_SIZE = 12,
    TAG_SIZE = 16
};

struct digester {
    const json_t *first;
    const struct record_key *key;
};

static json_t *digest_value(const void *owner, const json_t *value)
{
    const struct digester *digester = owner;
    AUTO_BUFFER struct buffer text = {0};
    char digest[RECORD_DIGEST_SIZE];
    request_add_canonical(&text, digester->first, value);
    record_key_digest(digest, digester->key, text.data, text.length);
    return json_stringn(digest, DIGEST_DIGITS);
}

/* In both model APIs, a request's body may carry credentials for remote MCP servers. */
static json_t *without_credentials(const json_t *servers)
{
    static const char *const tokens[] = {"authorization", "authorization_token"};
    json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(servers); i++) {
        json_t *server = json_copy(json_array_get(servers, i));
        for (size_t j = 0; j < COUNT(tokens); j++)
            json_object_set_new(server, tokens[j],
                                withhold_value(json_object_get(server, tokens[j]), NULL, NULL));
        json_object_set_new(server, "headers",
                            withhold_values(json_object_get(server, "headers"), NULL, NULL));
        json_array_append_new(kept, server);
    }
    return kept;
}

static json_t *recorded_model_request(json_t *request)
{
    static const char *const lists[] = {"tools", "mcp_servers"};
    json_t *kept = json_copy(request), *body = json_copy(json_object_get(request, "body"));
    for (size_t i = 0; i < COUNT(lists); i++)
        if (json_is_array(json_object_get(body, lists[i])))
            json_object_set_new(body, lists[i], without_credentials(json_object_get(body, lists[i])));
    json_object_set_new(kept, "body", body);
    return kept;
}

json_t *recorded_request(const json_t *first, const struct record_key *key, const char *type, json_t *request)
{
    if (strcmp(type, "model") == 0)
        return recorded_model_request(request);
    return withhold_params(request, key ? digest_value : NULL, &(struct digester){first, key});
}

/* The label is not valid JSON, so no withheld value can have this digest. */
json_t *recorded_key_id(const struct record_key *key)
{
    static const char label[] = "key id";
    char digest[RECORD_DIGEST_SIZE];
    record_key_digest(digest, key, label, strlen(label));
    return json_stringn(digest, DIGEST_DIGITS);
}

static void free_cipher(EVP_CIPHER_CTX **cipher)
{
    EVP_CIPHER_CTX_free(*cipher);
}

/* Encrypts or decrypts in place. SEALED has a nonce, LENGTH bytes of text, and room for a tag or the tag. */
static bool transform(uint8_t *sealed, size_t length, const struct record_key *key, bool encrypt)
{
    uint8_t *text = sealed + NONCE_SIZE, *tag = text + length;
    struct record_key derived = record_key_derive(key, "program input");
    AUTO_CIPHER *cipher = EVP_CIPHER_CTX_new();
    int written;
    if (!cipher || !EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, derived.bytes, sealed, encrypt) ||
        !EVP_CipherUpdate(cipher, text, &written, text, (int)length))
        return false;
    if (encrypt)
        return EVP_CipherFinal_ex(cipher, tag, &written) > 0 &&
               EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_SIZE, tag) > 0;
    return EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_SIZE, tag) > 0 &&
           EVP_CipherFinal_ex(cipher, tag, &written) > 0;
}

int recorded_set_input(json_t *first, const struct record_key *key, const char *bytes, size_t length,
                       struct error *err)
{
    if (length == 0)
        return 0;
    size_t size = NONCE_SIZE + length + TAG_SIZE;
    AUTO_FREE uint8_t *sealed = memory_alloc(size);
    arc4random_buf(sealed, NONCE_SIZE);
    memcpy(sealed + NONCE_SIZE, bytes, length);
    if (!transform(sealed, length, key, true))
        return error_set(err, 0, "OpenSSL could not encrypt the program's input");
    return json_object_update_new(first, json_pack("{s{so} so}", "stdin", "encrypted",
                                                   text_base64((char *)sealed, size), "key_id",
                                                   recorded_key_id(key)));
}

int recorded_read_input(struct buffer *out, const json_t *first, const struct record_key *key,
                        struct error *err)
{
    const json_t *input = json_object_get(first, "stdin");
    if (!json_object_get(input, "encrypted")) {
        member_add_bytes(out, input);
        return 0;
    }
    AUTO_BUFFER struct buffer sealed = {0};
    text_decode_base64(&sealed, member_text(input, "encrypted"));
    size_t length = sealed.length - NONCE_SIZE - TAG_SIZE;
    if (sealed.length < NONCE_SIZE + TAG_SIZE || !transform((uint8_t *)sealed.data, length, key, false))
        return error_set(err, 0, "the program's input does not decrypt");
    buffer_add(out, sealed.data + NONCE_SIZE, length);
    return 0;
}
