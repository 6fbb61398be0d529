/* TLS on both sides: toward the tool under the call's own CA, and toward hosts, which are verified. */
#include "sandbox/gateway/http/tls.h"

#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "lib/policy/address.h"
#include "lib/policy/host.h"

enum {
    HOST_DAYS = 365,    /* each connection gets a new certificate */
    CA_DAYS = 100 * 365 /* a session may last for years, and the key is gone when it ends */
};

struct extension {
    int id;
    const char *value;
};

static const unsigned char only_http1[] = "\x08http/1.1";

static bool describe(X509 *certificate, EVP_PKEY *key, const char *name, int days)
{
    uint64_t serial;
    return RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial >> 1 | 1) &&
           X509_set_version(certificate, X509_VERSION_3) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, NULL) &&
           X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "O", MBSTRING_ASC,
                                      (const unsigned char *)name, -1, -1, 0) &&
           X509_set_pubkey(certificate, key);
}

/* Signed by the CA, which it is itself if there is none yet. EXTENSIONS ends with a NULL value. */
static X509 *issue(const struct tls *tls, EVP_PKEY *key, const char *name, const struct extension *extensions)
{
    X509 *certificate = X509_new(), *issuer = tls->ca ? tls->ca : certificate;
    bool made = certificate && describe(certificate, key, name, tls->ca ? HOST_DAYS : CA_DAYS) &&
                X509_set_issuer_name(certificate, X509_get_subject_name(issuer));
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (; made && extensions->value; extensions++) {
        X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, extensions->id, extensions->value);
        made = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    if (made && X509_sign(certificate, tls->ca_key, EVP_sha256()))
        return certificate;
    X509_free(certificate);
    return NULL;
}

static int choose_protocol(SSL *connection, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned offered_length, void *unused)
{
    (void)connection, (void)unused;
    int result = SSL_select_next_proto((unsigned char **)chosen, length, only_http1, sizeof only_http1 - 1,
                                       offered, offered_length);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *create_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* Many peers close without close_notify. Where a body may be cut, forward.c passes that on. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}

int tls_init(struct tls *tls, struct error *err)
{
    static const struct extension of_ca[] = {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                             {NID_key_usage, "critical,keyCertSign"},
                                             {NID_subject_key_identifier, "hash"},
                                             {0}};
    tls->ca_key = EVP_EC_gen("P-256");
    tls->host_key = EVP_EC_gen("P-256");
    tls->ca = tls->ca_key ? issue(tls, tls->ca_key, "tooljail, for one call", of_ca) : NULL;
    tls->toward_tool = create_context(TLS_server_method());
    tls->toward_host = create_context(TLS_client_method());
    if (!tls->ca || !tls->host_key || !tls->toward_tool || !tls->toward_host ||
        SSL_CTX_set_alpn_protos(tls->toward_host, only_http1, sizeof only_http1 - 1) != 0)
        return error_set(err, 0, "make the call's CA: %s", ERR_error_string(ERR_get_error(), NULL));
    SSL_CTX_set_alpn_select_cb(tls->toward_tool, choose_protocol, NULL);
    SSL_CTX_set_verify(tls->toward_host, SSL_VERIFY_PEER, NULL);
    /* As in curl, a trusted certificate ends a chain even if it is no root. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(tls->toward_host), X509_V_FLAG_PARTIAL_CHAIN);
    ca_bundle_add(&tls->ca_bundle, tls->ca);
    return 0;
}

static SSL *free_unless(bool ready, SSL *connection)
{
    ERR_clear_error();
    if (ready)
        return connection;
    SSL_free(connection);
    return NULL;
}

SSL *tls_accept(const struct tls *tls, int fd, const char *host)
{
    struct address address;
    bool numeric = address_parse(&address, host);
    char names[HOST_SIZE + 32];
    snprintf(names, sizeof names, "%s:%s%s", numeric ? "IP" : "DNS", host,
             numeric && address_is_loopback(address) ? ",DNS:localhost" : "");
    const struct extension of_host[] = {{NID_basic_constraints, "critical,CA:FALSE"},
                                        {NID_key_usage, "critical,digitalSignature"},
                                        {NID_ext_key_usage, "serverAuth"},
                                        {NID_subject_key_identifier, "hash"},
                                        {NID_authority_key_identifier, "keyid"},
                                        {NID_subject_alt_name, names},
                                        {0}};
    X509 *certificate = issue(tls, tls->host_key, "tooljail's gateway", of_host);
    SSL *connection = SSL_new(tls->toward_tool);
    bool ready = certificate && connection && SSL_use_certificate(connection, certificate) &&
                 SSL_use_PrivateKey(connection, tls->host_key) && SSL_set_fd(connection, fd);
    X509_free(certificate);
    if (ready)
        SSL_set_accept_state(connection);
    return free_unless(ready, connection);
}

SSL *tls_connect(struct tls *tls, int fd, const char *host)
{
    /* Without the call's CA, which must not validate a host outside. */
    if (!tls->roots_parsed)
        ca_bundle_fill_store(&tls->ca_bundle, tls->ca_bundle.count - 1,
                             SSL_CTX_get_cert_store(tls->toward_host));
    tls->roots_parsed = true;
    struct address address;
    SSL *connection = SSL_new(tls->toward_host);
    if (!connection)
        return free_unless(false, NULL);
    X509_VERIFY_PARAM *check = SSL_get0_param(connection);
    X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    bool named;
    if (address_parse(&address, host))
        named = X509_VERIFY_PARAM_set1_ip_asc(check, host);
    else
        named = X509_VERIFY_PARAM_set1_host(check, host, 0) && SSL_set_tlsext_host_name(connection, host);
    SSL_set_connect_state(connection);
    return free_unless(named && SSL_set_fd(connection, fd), connection);
}

const char *tls_verify_error(const SSL *connection)
{
    long result = SSL_get_verify_result(connection);
    return result == X509_V_OK ? NULL : X509_verify_cert_error_string(result);
}
