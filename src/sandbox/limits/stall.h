/* Remembers, from call to call, that systemd did not answer, so that not every call waits for it. */
#pragma once

#include <stdbool.h>

/* RUNTIME_DIR is one that only the caller can write. */
void stall_record(const char *runtime_dir);
bool stall_is_recent(const char *runtime_dir);
