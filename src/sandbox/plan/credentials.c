/* Recognizes credentials in settings. */
#include "sandbox/plan/credentials.h"

#include <ctype.h>
#include <string.h>

#include "lib/base/buffer.h"

#define URL_ENDS " \t\r\n\"'<>"

/* clang-format off */
/* Whole words of a name: "auth" is in "npmAuthIdent", and not in "author". */
static const char *const words[] = {
    "auth", "authorization", "bearer", "cookie", "cookies", "creds", "header", "headers", "jwt", "key", "keyfile",
    "keys", "keyring", "login", "oauth", "otp", "pass", "pat", "proxies", "pw", "pwd", "sig", "signature", "username"};
/* These also count at the end of a word, as in "PGPASSWORD". */
static const char *const endings[] = {
    "accesskey", "apikey", "credential", "credentials", "passphrase", "passwd", "password", "passwords",
    "privatekey", "secret", "secretkey", "secrets", "token", "tokens", "httpproxy", "httpsproxy", "keypass", "storepass"};
/* Each is followed by at least TOKEN_LENGTH more characters of a name. */
static const char *const token_prefixes[] = {
    "ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_", "glpat-", "gldt-", "pypi-AgE", "sk-", "sk_live_", "xoxb-",
    "xoxp-", "AKIA", "ASIA", "AIza", "eyJ", "rubygems_"};
/* clang-format on */

enum {
    TOKEN_LENGTH = 16
};

static bool is_credential_word(const char *word, size_t length)
{
    for (size_t i = 0; i < COUNT(words); i++)
        if (strlen(words[i]) == length && strncasecmp(word, words[i], length) == 0)
            return true;
    for (size_t i = 0; i < COUNT(endings); i++) {
        size_t size = strlen(endings[i]);
        if (size <= length && strncasecmp(word + length - size, endings[i], size) == 0)
            return true;
    }
    return length == strlen("proxy") && strncasecmp(word, "proxy", length) == 0;
}

/* A word is a run of letters, and a capital after a small letter starts the next. */
static bool has_credential_word(const char *name, const char *end)
{
    for (const char *word = name; word < end;) {
        const char *after = word;
        while (after < end && isalpha((unsigned char)*after) &&
               !(after > word && isupper((unsigned char)*after) && islower((unsigned char)after[-1])))
            after++;
        if (after > word && is_credential_word(word, (size_t)(after - word)))
            return true;
        word = after > word ? after : word + 1;
    }
    return false;
}

bool credentials_named(const char *name)
{
    return has_credential_word(name, name + strlen(name));
}

static bool is_token(const char *word, size_t length)
{
    for (size_t i = 0; length > TOKEN_LENGTH && i < COUNT(token_prefixes); i++) {
        size_t size = strlen(token_prefixes[i]);
        if (length >= size + TOKEN_LENGTH && strncmp(word, token_prefixes[i], size) == 0)
            return true;
    }
    return false;
}

/* As in `token = x`, `"token": x` and `--token x`. */
static bool takes_value(const char *word, const char *end)
{
    const char *next = end + strspn(end, "\"' \t");
    return *next == '=' || *next == ':' || (word[0] == '-' && next > end && *next);
}

/* Catches a password that credentials_strip_urls missed, as when it has a quote in it. */
static bool has_password(const char *authority)
{
    size_t length = strcspn(authority, "/ \t\r\n");
    const char *at = memrchr(authority, '@', length);
    return at && memchr(authority, ':', (size_t)(at - authority));
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '.' ||
           text[length] == '-')
        length++;
    return length;
}

bool credentials_within(const char *text)
{
    const char *url_end = text;
    for (const char *word = text; *word;) {
        size_t length = name_length(word);
        const char *end = word + length;
        /* A host or a package's scope may have any name. */
        bool is_key = word >= url_end && (word == text || word[-1] != '@');
        if (is_token(word, length) ||
            (length && is_key && takes_value(word, end) && has_credential_word(word, end)))
            return true;
        if (strncmp(end, "://", 3) == 0 && has_password(end + 3))
            return true;
        if (word >= url_end && strncmp(end, "://", 3) == 0)
            url_end = end + strcspn(end, URL_ENDS);
        word = length ? end : word + 1;
    }
    return strstr(text, "PRIVATE KEY") || strstr(text, "Bearer ") ||
           (strstr(text, "://") && strstr(text, "/t/")); /* conda puts a token in the path */
}

/* Where the host starts in the LENGTH bytes at AUTHORITY, which follow "://". */
static const char *find_host(const char *authority, size_t length, bool is_ssh)
{
    const char *slash = memchr(authority, '/', length);
    size_t span = slash ? (size_t)(slash - authority) : length;
    const char *at = memrchr(authority, '@', span), *colon = memchr(authority, ':', span);
    /* What follows the colon is no port, so it is a password with a slash in it. */
    if (!at && colon && authority[0] != '[' && colon + 1 + strspn(colon + 1, "0123456789") < authority + span)
        at = memrchr(authority, '@', length);
    if (!at || (is_ssh && (!colon || colon > at)))
        return authority;
    return at + 1;
}

/* The length of the URL at TEXT. Go and pip join several with a comma or a bar. */
static size_t url_length(const char *text)
{
    size_t length = 0;
    for (; text[length] && !strchr(URL_ENDS, text[length]); length++) {
        const char *next = text + length + 1;
        if (strchr(",|", text[length]) &&
            strncmp(next + strspn(next, "abcdefghijklmnopqrstuvwxyz+"), "://", 3) == 0)
            break;
    }
    return length;
}

char *credentials_strip_urls(struct arena *arena, const char *text)
{
    AUTO_BUFFER struct buffer out = {0};
    for (const char *mark; (mark = strstr(text, "://"));) {
        const char *authority = mark + 3, *end = authority + url_length(authority);
        bool is_ssh = mark - text >= 3 && strncmp(mark - 3, "ssh", 3) == 0;
        const char *host = find_host(authority, (size_t)(end - authority), is_ssh);
        /* JDBC starts its parameters with a semicolon. */
        const char *query = host;
        while (query < end && *query != '?' && *query != ';')
            query++;
        buffer_add(&out, text, (size_t)(authority - text));
        buffer_add(&out, host, (size_t)((has_credential_word(query, end) ? query : end) - host));
        text = end;
    }
    buffer_add_text(&out, text);
    return arena_copy(arena, buffer_text(&out));
}
