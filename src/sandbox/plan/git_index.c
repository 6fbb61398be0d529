/* Reads git's index, and changes its skip-worktree bits. */
#include "sandbox/plan/git_index.h"

#include <endian.h>
#include <sha1.h>
#include <sha2.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum {
    HEADER_SIZE = 12,
    VERSION_END = 8,
    STAT_SIZE = 40,
    MODE_OFFSET = 24,
    FLAG_NAME_LENGTH = 0xfff,
    FLAG_EXTENDED = 0x4000,
    FLAG_STAGE = 0x3000,
    EXTENDED_SKIP_WORKTREE = 0x4000,
    VERSION_PLAIN = 2,      /* the next allows extended flags */
    VERSION_COMPRESSED = 4, /* each name is a part of the last, and a suffix; there is no padding */
};

struct index_parser {
    const uint8_t *at, *end;
    struct buffer *out;
    size_t hash_size;
    uint32_t version;
    char name[PATH_MAX];
    bool changed, has_extended;
};

/* The next COUNT bytes, or NULL. */
static const uint8_t *take(struct index_parser *parser, size_t count)
{
    if (count > (size_t)(parser->end - parser->at))
        return NULL;
    parser->at += count;
    return parser->at - count;
}

static bool take_number(struct index_parser *parser, size_t size, uint32_t *out)
{
    const uint8_t *bytes = take(parser, size);
    *out = 0;
    for (size_t i = 0; bytes && i < size; i++)
        *out = *out << 8 | bytes[i];
    return bytes != NULL;
}

static void add_flags(struct buffer *out, uint32_t flags)
{
    buffer_add(out, (uint8_t[]){(uint8_t)(flags >> 8), (uint8_t)flags}, 2);
}

/* How much of the previous name to keep. The length to cut is a git varint, of 7 bits a byte. */
static bool take_prefix(struct index_parser *parser, size_t *kept)
{
    size_t cut = 0, length = strlen(parser->name);
    for (uint32_t byte; cut <= length && take_number(parser, 1, &byte); cut++) {
        cut = cut << 7 | (byte & 0x7f);
        if (!(byte & 0x80)) {
            *kept = length - cut;
            return cut <= length;
        }
    }
    return false;
}

static bool take_name(struct index_parser *parser)
{
    size_t kept = 0;
    if (parser->version == VERSION_COMPRESSED && !take_prefix(parser, &kept))
        return false;
    size_t size = strnlen((const char *)parser->at, (size_t)(parser->end - parser->at)) + 1;
    const uint8_t *suffix = take(parser, size);
    if (!suffix || kept + size > sizeof parser->name)
        return false;
    memcpy(parser->name + kept, suffix, size);
    return true;
}

static size_t padding(const struct index_parser *parser, size_t entry_size)
{
    if (parser->version == VERSION_COMPRESSED)
        return 0;
    return -entry_size % 8;
}

/* The entry's full name is in the parser's `name`. */
struct index_entry {
    const uint8_t *start, *stored_name;
    size_t stored_size;
    uint32_t flags, extended;
};

static bool take_entry(struct index_parser *parser, struct index_entry *out)
{
    *out = (struct index_entry){.start = take(parser, STAT_SIZE + parser->hash_size)};
    if (!out->start || !take_number(parser, 2, &out->flags) ||
        (out->flags & FLAG_EXTENDED && !take_number(parser, 2, &out->extended)))
        return false;
    out->stored_name = parser->at;
    if (!take_name(parser))
        return false;
    out->stored_size = (size_t)(parser->at - out->stored_name);
    return take(parser, padding(parser, (size_t)(parser->at - out->start))) != NULL;
}

/* git trusts the name's length in the flags, and this parser the NUL, so the two must agree. */
static bool take_consistent_entry(struct index_parser *parser, struct index_entry *out)
{
    return take_entry(parser, out) &&
           (out->flags & FLAG_NAME_LENGTH) == MIN(strlen(parser->name), FLAG_NAME_LENGTH);
}

static bool take_header(struct index_parser *out, const struct buffer *in, size_t hash_size, uint32_t *count)
{
    if (in->length < HEADER_SIZE + hash_size || memcmp(in->data, "DIRC", 4) != 0)
        return false;
    const uint8_t *bytes = (const uint8_t *)in->data;
    *out =
        (struct index_parser){.at = bytes + 4, .end = bytes + in->length - hash_size, .hash_size = hash_size};
    return take_number(out, 4, &out->version) && take_number(out, 4, count) &&
           out->version >= VERSION_PLAIN && out->version <= VERSION_COMPRESSED;
}

static uint32_t number_at(const uint8_t *bytes)
{
    uint32_t number;
    memcpy(&number, bytes, sizeof number);
    return be32toh(number);
}

/* With IEOT, git reads entries at the offsets listed there. It finds IEOT through a final EOIE. */
static bool has_other_entries(const struct index_parser *rest, const struct buffer *in)
{
    size_t end_size = 12 + rest->hash_size, offset = (size_t)(rest->at - (const uint8_t *)in->data);
    if (in->length < end_size + rest->hash_size || memcmp(rest->end - end_size, "EOIE", 4) != 0)
        return false;
    return number_at(rest->end - end_size + 8) != offset ||
           memmem(rest->at, (size_t)(rest->end - rest->at), "IEOT", 4);
}

bool git_index_each(const struct buffer *in, size_t hash_size, git_index_visitor *visit, void *owner)
{
    struct index_parser parser;
    uint32_t count;
    if (!take_header(&parser, in, hash_size, &count))
        return in->length < HEADER_SIZE;
    for (struct index_entry entry; count; count--) {
        if (!take_consistent_entry(&parser, &entry))
            return false;
        visit(owner, parser.name, number_at(entry.start + MODE_OFFSET), entry.start + STAT_SIZE);
    }
    return !has_other_entries(&parser, in);
}

static bool rewrite_entry(struct index_parser *parser, git_index_choice *choose, void *owner)
{
    struct index_entry entry;
    if (!take_entry(parser, &entry))
        return false;
    uint32_t flags = entry.flags, extended = entry.extended;
    bool is_set = extended & EXTENDED_SKIP_WORKTREE;
    if (!(flags & FLAG_STAGE) && choose(owner, parser->name, is_set) != is_set) {
        extended ^= EXTENDED_SKIP_WORKTREE;
        parser->changed = true;
    }
    struct buffer *out = parser->out;
    size_t before = out->length;
    buffer_add(out, entry.start, STAT_SIZE + parser->hash_size);
    if (extended) {
        add_flags(out, flags | FLAG_EXTENDED);
        add_flags(out, extended);
        parser->has_extended = true;
    } else {
        add_flags(out, flags & ~(uint32_t)FLAG_EXTENDED);
    }
    buffer_add(out, entry.stored_name, entry.stored_size);
    buffer_add(out, (uint8_t[8]){0}, padding(parser, out->length - before));
    return true;
}

/* EOIE and IEOT hold offsets, which have moved; git does without them. */
static bool copy_extension(struct index_parser *parser)
{
    const uint8_t *start = take(parser, 4);
    uint32_t size;
    if (!start || !take_number(parser, 4, &size) || !take(parser, size) || memcmp(start, "link", 4) == 0)
        return false;
    if (memcmp(start, "EOIE", 4) != 0 && memcmp(start, "IEOT", 4) != 0)
        buffer_add(parser->out, start, (size_t)(parser->at - start));
    return true;
}

static void add_checksum(struct buffer *out, size_t hash_size)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    if (hash_size == SHA1_DIGEST_LENGTH) {
        SHA1_CTX context;
        SHA1Init(&context);
        SHA1Update(&context, (const uint8_t *)out->data, out->length);
        SHA1Final(digest, &context);
    } else {
        SHA2_CTX context;
        SHA256Init(&context);
        SHA256Update(&context, (const uint8_t *)out->data, out->length);
        SHA256Final(digest, &context);
    }
    buffer_add(out, digest, hash_size);
}

bool git_index_rewrite(struct buffer *out, const struct buffer *in, size_t hash_size,
                       git_index_choice *choose, void *owner)
{
    struct index_parser parser;
    uint32_t count;
    if (!take_header(&parser, in, hash_size, &count))
        return false;
    parser.out = out;
    buffer_add(out, in->data, HEADER_SIZE);
    for (; count; count--)
        if (!rewrite_entry(&parser, choose, owner))
            return false;
    if (!parser.changed)
        return false;
    while (parser.at < parser.end)
        if (!copy_extension(&parser))
            return false;
    if (parser.version != VERSION_COMPRESSED)
        out->data[VERSION_END - 1] = (char)(VERSION_PLAIN + parser.has_extended);
    add_checksum(out, hash_size);
    return true;
}

/* These extensions only cache which files are untracked or unchanged, and the entries' offsets. */
static bool is_cache(const uint8_t *extension)
{
    static const char *const names[] = {"UNTR", "FSMN", "EOIE", "IEOT"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (memcmp(extension, names[i], 4) == 0)
            return true;
    return false;
}

bool git_index_digest(char *out, const struct buffer *in, size_t hash_size)
{
    struct index_parser parser;
    uint32_t count, size;
    SHA2_CTX context;
    SHA256Init(&context);
    if (!take_header(&parser, in, hash_size, &count))
        return false;
    SHA256Update(&context, (const uint8_t *)in->data, HEADER_SIZE);
    for (struct index_entry entry; count; count--) {
        if (!take_consistent_entry(&parser, &entry))
            return false;
        SHA256Update(&context, entry.start + MODE_OFFSET, 4);
        SHA256Update(&context, entry.start + STAT_SIZE, (size_t)(parser.at - entry.start) - STAT_SIZE);
    }
    while (parser.at < parser.end) {
        const uint8_t *start = take(&parser, 4);
        if (!start || !take_number(&parser, 4, &size) || !take(&parser, size))
            return false;
        if (!is_cache(start))
            SHA256Update(&context, start, (size_t)(parser.at - start));
    }
    SHA256End(&context, out);
    return true;
}
