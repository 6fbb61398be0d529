/* What may become of the bytes that a client has sent, and that have not been judged yet. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/buffer.h"

#define SCREENING_ALL UINT64_MAX

struct screening {
    bool refused;
    size_t judged;   /* so many are sent on, and not shown again */
    size_t released; /* so many are sent on: those, and perhaps more that are shown again */
    uint64_t unseen; /* if all are judged, so many of the next pass without being shown; or SCREENING_ALL */
    const struct buffer
        *replacement; /* optional: sent in place of the judged bytes. No others are released */
};
