/* libcurl's transfers, driven by libevent. */
#include "programs/flow/model/transfers.h"

static void drive(evutil_socket_t fd, short what, void *argument)
{
    struct transfers *transfers = argument;
    int count, ready = (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0);
    curl_multi_socket_action(transfers->multi, what & EV_TIMEOUT ? CURL_SOCKET_TIMEOUT : fd, ready, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(transfers->multi, &count));) {
        char *owner;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        transfers->finished(owner, message->data.result);
    }
}

static int watch_socket(CURL *transfer, curl_socket_t fd, int wanted, void *argument, void *previous)
{
    (void)transfer;
    struct transfers *transfers = argument;
    if (previous)
        event_free(previous);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    int what = EV_PERSIST | (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
    struct event *watch = event_new(transfers->base, fd, (short)what, drive, transfers);
    curl_multi_assign(transfers->multi, fd, watch);
    return watch ? event_add(watch, NULL) : -1;
}

static int set_timer(CURLM *multi, long ms, void *argument)
{
    (void)multi;
    struct transfers *transfers = argument;
    if (ms < 0)
        return evtimer_del(transfers->timer);
    return evtimer_add(transfers->timer, (&(struct timeval){ms / 1000, ms % 1000 * 1000}));
}

int transfers_open(struct transfers *transfers, struct event_base *base, void (*finished)(void *, CURLcode))
{
    *transfers = (struct transfers){base, NULL, evtimer_new(base, drive, transfers), finished};
    if (!transfers->timer || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK ||
        !(transfers->multi = curl_multi_init()))
        return -1;
    curl_multi_setopt(transfers->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(transfers->multi, CURLMOPT_SOCKETDATA, transfers);
    curl_multi_setopt(transfers->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(transfers->multi, CURLMOPT_TIMERDATA, transfers);
    return 0;
}

void transfers_close(struct transfers *transfers)
{
    if (transfers->multi) {
        curl_multi_cleanup(transfers->multi);
        curl_global_cleanup();
    }
    if (transfers->timer)
        event_free(transfers->timer);
}
