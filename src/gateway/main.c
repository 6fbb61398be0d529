/* tooljail-gateway: one jail's name server and its only way out. Its supervisor starts it; see protocol.h. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "gateway/confine.h"
#include "gateway/server.h"

static int prepare_process(struct error *err)
{
    /* splice has no MSG_NOSIGNAL. */
    signal(SIGPIPE, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) < 0)
        return error_set(err, errno, "raise the limit on open files");
    return 0;
}

static int run(struct lookups *lookups, struct reporter *reporter, struct error *err)
{
    struct orders orders;
    struct server *server;
    if (prepare_process(err) < 0 || orders_receive(&orders, GATEWAY_CONTROL_FD, err) < 0)
        return -1;
    if ((network_opening(&orders.policy, 0) || orders.policy.proxy.host) && lookups_start(lookups, err) < 0)
        return -1;
    if (server_create(&server, &orders, lookups, reporter, err) < 0 ||
        confine_gateway(&orders.policy, err) < 0)
        return -1;
    return server_run(server, err);
}

int main(void)
{
    struct reporter reporter = {.fd = GATEWAY_CONTROL_FD};
    struct lookups lookups;
    struct error err;
    lookups_init(&lookups);
    int result = run(&lookups, &reporter, &err);
    lookups_stop(&lookups);
    reporter_end(&reporter, result < 0 ? &err : NULL);
    /* Only a person sees this: the supervisor gives the gateway /dev/null. */
    if (result < 0)
        fprintf(stderr, "tooljail-gateway, which is for tooljail to start: %s\n", err.message);
    /* Exit handlers, such as a sanitizer's leak check, need calls that the filter refuses. */
    _exit(result < 0);
}
