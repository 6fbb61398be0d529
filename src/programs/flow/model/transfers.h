/* libcurl's transfers, driven by libevent. */
#pragma once

#include <curl/curl.h>
#include <event2/event.h>

struct transfers {
    struct event_base *base;
    CURLM *multi;
    struct event *timer;
    void (*finished)(void *owner, CURLcode result); /* OWNER is the transfer's CURLOPT_PRIVATE */
};

/* TRANSFERS must not move afterwards. Returns -1 if libcurl cannot start. */
int transfers_open(struct transfers *transfers, struct event_base *base, void (*finished)(void *, CURLcode));
/* After every transfer has been removed. A zeroed one is fine. */
void transfers_close(struct transfers *transfers);
