/* A document that a child has left in a file for its parent. */
#pragma once

#include <jansson.h>

/* NULL unless it is whole. */
json_t *handover_read(int file);
