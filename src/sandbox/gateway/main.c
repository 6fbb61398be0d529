/* tooljail-gateway: one jail's name server and its only way out. Its supervisor starts it; see protocol.h. */
#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "sandbox/gateway/confine.h"
#include "sandbox/gateway/server.h"

static int prepare_process(struct error *err)
{
    /* Left to itself, libevent would leave out of a message whatever it has no memory for. */
    event_set_mem_functions(memory_alloc_raw, memory_resize, free);
    /* splice has no MSG_NOSIGNAL. */
    signal(SIGPIPE, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) < 0)
        return error_set(err, errno, "raise the limit on open files");
    return 0;
}

/* The resolver is forked first, so that it never has the secrets or the CA's key. */
static int start_inspector(struct server_config *config, struct lookups *lookups, struct reporter *reporter,
                           struct error *err)
{
    if (lookups_start(lookups, err) < 0)
        return -1;
    /* A core file would hold the secrets and that key. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_set(err, errno, "forbid core dumps");
    if (server_config_receive(config, GATEWAY_CONTROL_FD, true, err) < 0 || inspector_create(config, err) < 0)
        return -1;
    reporter_send(reporter, &(struct gateway_report){.kind = REPORT_READY});
    return 0;
}

static int run(struct lookups *lookups, struct reporter *reporter, struct error *err)
{
    struct server_config config = SERVER_CONFIG_EMPTY;
    struct gateway_server *server;
    if (prepare_process(err) < 0 ||
        (inspector_create && start_inspector(&config, lookups, reporter, err) < 0) ||
        server_config_receive(&config, GATEWAY_CONTROL_FD, false, err) < 0 ||
        server_config_build_plan(&config, err) < 0 || server_config_apply_added(&config, err) < 0)
        return -1;
    const struct inspector *inspector = config.inspector;
    struct proxies proxies;
    proxies_init(&proxies, &config.policy.proxy, &config.proxy_settings);
    /* Landlock leaves a replay no port to connect to. */
    bool offline = inspector && inspector->offline;
    const struct network_policy only_published = {.publish = config.policy.publish};
    struct port_list proxy_ports = offline ? (struct port_list){0} : proxies_ports(&proxies, &config.arena);
    /* A session may be allowed a host later, when the gateway can no longer fork. */
    bool may_dial = network_permit_rule(&config.policy, 0) || config.connector >= 0;
    if (!inspector && may_dial && lookups_start(lookups, err) < 0)
        return -1;
    if (server_create(&server, &config, lookups, &proxies, reporter, err) < 0 ||
        confine_gateway(offline ? &only_published : &config.policy, proxy_ports, inspector, err) < 0)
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
