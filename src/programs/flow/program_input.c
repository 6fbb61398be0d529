/* A program's stdin in its `run` record: base64 of a nonce, the text under AES-256-GCM, and its tag. */
#include "programs/flow/program_input.h"

#include <openssl/evp.h>
#include <stdlib.h>

#include "lib/base/member.h"
#include "lib/base/memory.h"
#include "programs/flow/recorded.h"

#define AUTO_CIPHER __attribute__((cleanup(free_cipher))) EVP_CIPHER_CTX

enum {
    NONCE_SIZE = 12,
    TAG_SIZE = 16
};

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

int program_input_record(json_t *first, const struct record_key *key, const char *bytes, size_t length,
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

int program_input_read(struct buffer *out, const json_t *first, const struct record_key *key,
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
