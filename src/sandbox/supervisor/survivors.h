/* The processes that outlive the tool. They get a moment to end by themselves, and the rest are named. */
#pragma once

#include <stdint.h>

#include "lib/base/buffer.h"
#include "lib/result/notices.h"

/*
 * PROC is the jail's /proc, and the tool exited at EXITED_US. Returns when to call it again, or 0 once the
 * jail should be ended.
 */
uint64_t survivors_await(int proc, uint64_t exited_us);
/* Appends the names of those that are alive, up to a bound. */
void survivors_name(struct buffer *names, int proc);
/* Adds a notice for those that are alive, if any is. */
void survivors_report(struct notices *notices, int proc);
