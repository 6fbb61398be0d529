/*
 * Our stdout and stderr, where they are terminals: a tool's output is filtered there, and tooljail's own
 * lines stay readable among it and after it. One thread at a time may use it.
 */
#pragma once

#include "lib/result/notices.h"
#include "sandbox/supervisor/escape_filter.h"

struct display {
    struct display_stream {
        bool is_terminal;
        struct escape_filter filter;
    } streams[2];
    bool has_pipe;         /* stdout is a pipe, whose reader may print the output unfiltered */
    bool is_cut;           /* set it after an incomplete write; no more of the tool's output is shown */
    bool has_own_lines;    /* we printed lines among the tool's */
    bool has_later_output; /* the tool printed more after those */
};

/* A zeroed display, for output that does not pass through, has no terminal. */
void display_open(struct display *out);
/* FD, here and below, is STDOUT_FILENO or STDERR_FILENO. */
bool display_is_terminal(const struct display *display, int fd);
bool display_has_alternate_screen(const struct display *display, int fd);

/* Each of these three appends what to write to a terminal. First, for the tool's BYTES. */
void display_add_output(struct display *display, int fd, struct buffer *out, const char *bytes,
                        size_t length);
/* For whole LINES of our own, between two of the tool's. */
void display_add_own_lines(struct display *display, struct buffer *out, const struct buffer *lines);
/* For the end of the tool's output on FD. */
void display_add_end(struct display *display, int fd, struct buffer *out);

/* The rest are for afterwards. Whether the tool may have erased our lines, or scrolled them away. */
bool display_may_have_lost_lines(const struct display *display);
/* What stderr needs ahead of a line of ours: a literal, or NULL. */
const char *display_line_start(const struct display *display);
/* Adds notices for what the filter removed. */
void display_report(const struct display *display, struct notices *notices);
