/* The supervisor's own proxy variables, for its gateway. */
#include "sandbox/supervisor/proxy_variables.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/fd.h"

/* The first six name a proxy. */
static const char *const names[] = {"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY",   "all_proxy",
                                    "ALL_PROXY",  "no_proxy",   "NO_PROXY",    "REQUEST_METHOD"};
enum {
    PROXY_NAMES = 6
};

static bool names_a_proxy(void)
{
    for (size_t i = 0; i < PROXY_NAMES; i++) {
        const char *value = getenv(names[i]);
        if (value && *value)
            return true;
    }
    return false;
}

static int write_variables(int fd)
{
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *value = getenv(names[i]);
        if (value && (fd_write_all(fd, names[i], strlen(names[i])) < 0 || fd_write_all(fd, "=", 1) < 0 ||
                      fd_write_all(fd, value, strlen(value) + 1) < 0))
            return -1;
    }
    return lseek(fd, 0, SEEK_SET) < 0 ? -1 : 0;
}

int proxy_variables_hold(int *out, const struct network_policy *policy, struct error *err)
{
    *out = -1;
    if (policy->proxy.is_none || !network_opening(policy, 0) || !names_a_proxy())
        return 0;
    AUTO_FD int fd = fd_holding("tooljail-proxies", "", 0);
    if (fd < 0 || write_variables(fd) < 0)
        return error_set(err, errno, "hold the proxy variables for the gateway");
    *out = fd_take(&fd);
    return 0;
}
