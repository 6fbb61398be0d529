/* Answers sysinfo(2) with the memory limit. sysconf(3) gets the machine's size there, and so Java and .NET.
 */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>

/* As on an idle machine with BYTES of memory and no swap. False if the call is left to the kernel. */
bool sysinfo_answer(int listener, const struct seccomp_notif *request, uint64_t bytes);
