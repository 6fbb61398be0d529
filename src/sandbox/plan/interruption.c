/* Checks whether set-up should stop. */
#include "sandbox/plan/interruption.h"

#include <errno.h>

#include "lib/base/clock.h"

static bool has_signal(const struct interruption *interruption)
{
    sigset_t pending;
    sigemptyset(&pending);
    sigpending(&pending);
    sigandset(&pending, &pending, &interruption->signals);
    return !sigisemptyset(&pending);
}

int interruption_check(const struct interruption *interruption, struct error *err)
{
    if (!interruption)
        return 0;
    bool is_late = interruption->deadline_us && clock_now_us() >= interruption->deadline_us;
    if (is_late || has_signal(interruption))
        return error_set(err, ECANCELED, "set up the jail");
    return 0;
}
