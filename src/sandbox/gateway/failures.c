/* The connections that could not be made, and the bytes that were not delivered. */
#include "sandbox/gateway/failures.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ENTRY_LIMIT = 1024 /* the last stands for all that found no room */
};

struct failure_entry {
    struct failure failure;
    char key[HOST_PORT_SIZE];
    bool lasts;
};

/* A client of "localhost" tries one loopback address after the other. */
static void make_key(char key[HOST_PORT_SIZE], const char *host, uint16_t port)
{
    struct address address;
    if (address_parse(&address, host) &&
        (address_equal(address, ADDRESS_LOOPBACK_IPV4) || address_equal(address, ADDRESS_LOOPBACK_IPV6)))
        host = "127.0.0.1";
    host_with_port(key, host, port);
}

static struct failure_entry *find(const struct failure_list *list, const char *key)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].key, key) == 0)
            return &list->items[i];
    return NULL;
}

static struct failure_entry *find_or_add(struct failure_list *list, const char *host, uint16_t port)
{
    struct failure_entry fresh = {0};
    make_key(fresh.key, host, port);
    host_with_port(fresh.failure.target, host, port);
    struct failure_entry *entry = find(list, fresh.key);
    if (!entry && list->count >= ENTRY_LIMIT - 1) {
        fresh = (struct failure_entry){.failure.target = "further hosts or ports"};
        entry = find(list, fresh.key);
    }
    if (entry)
        return entry;
    list->items = memory_resize(list->items, (list->count + 1) * sizeof fresh);
    list->items[list->count] = fresh;
    return &list->items[list->count++];
}

static void set_cause(struct failure_entry *entry, const char *cause)
{
    snprintf(entry->failure.cause, sizeof entry->failure.cause, "%s", cause);
}

void failures_add_refused(struct failures *failures, const char *host, uint16_t port, const char *cause)
{
    struct failure_entry *entry = find_or_add(&failures->connects, host, port);
    if (!entry->lasts)
        set_cause(entry, cause);
}

void failures_add_late(struct failures *failures, const char *host, uint16_t port, const char *cause)
{
    struct failure_entry *entry = find_or_add(&failures->connects, host, port);
    entry->lasts = true;
    set_cause(entry, cause);
}

/* Clients keep connecting after a server has stopped, so an entry with no cause remembers the success. */
void failures_add_published(struct failures *failures, uint16_t port, const char *cause)
{
    struct failure_entry *entry = find_or_add(&failures->published, "localhost", port);
    snprintf(entry->failure.target, sizeof entry->failure.target, "the published port %u", port);
    entry->lasts |= !cause;
    set_cause(entry, entry->lasts ? "" : cause);
}

void failures_note_success(struct failures *failures, const char *host, uint16_t port)
{
    struct failure_list *list = &failures->connects;
    char key[HOST_PORT_SIZE];
    make_key(key, host, port);
    struct failure_entry *entry = find(list, key);
    if (!entry || entry->lasts)
        return;
    list->count--;
    memmove(entry, entry + 1, (size_t)(list->items + list->count - entry) * sizeof *entry);
}

void failures_add_loss(struct failures *failures, const char *host, uint16_t port, uint64_t bytes,
                       const char *cause, bool fatal)
{
    struct failure_entry *entry = find_or_add(&failures->losses, host, port);
    if (!entry->failure.fatal && (bytes || !entry->failure.bytes))
        set_cause(entry, cause);
    entry->failure.fatal |= fatal;
    entry->failure.bytes += bytes;
}

static void report_list(struct failure_list *list, struct reporter *reporter, enum report_kind kind)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].failure.cause[0])
            reporter_send(reporter, &(struct gateway_report){.kind = kind, .failed = list->items[i].failure});
    free(list->items);
    *list = (struct failure_list){0};
}

void failures_report(struct failures *failures, struct reporter *reporter)
{
    report_list(&failures->connects, reporter, REPORT_CONNECT_FAILED);
    report_list(&failures->published, reporter, REPORT_CONNECT_FAILED);
    report_list(&failures->losses, reporter, REPORT_NOT_DELIVERED);
}
