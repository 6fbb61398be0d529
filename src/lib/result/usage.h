/* The resources that a call has used. */
#pragma once

#include <stdint.h>

struct usage {
    uint64_t cpu_us, peak_memory_bytes;
};

/* Sent by the jail, and received by it. */
struct traffic {
    uint64_t sent_bytes, received_bytes;
};
