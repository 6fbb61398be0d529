/* The `network` section of a policy. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

struct network_policy {
    int unwritten;
};
