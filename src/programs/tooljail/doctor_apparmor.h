/* The AppArmor profile for the executable that is running, and the commands that load it. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/memory.h"

int doctor_apparmor_profile(struct buffer *out, struct error *err);
int doctor_apparmor_commands(struct string_list *out, struct arena *arena, struct error *err);
