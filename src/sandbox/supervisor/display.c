/* Our stdout and stderr, where they are terminals. */
#include "sandbox/supervisor/display.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define ADVICE "to get the output unchanged, send it to a file or a pipe"

/* Makes a terminal in an unknown state readable. It leaves alone what a pager or a theme may have set. */
static const char safe_reset[] = "\030\033\\"                        /* end an unfinished sequence */
                                 "\033[?69l\0337\033[r\0338\033[?7h" /* no margins; wrap lines */
                                 "\033(B\017\033[0m\033[?2026l"; /* ASCII, with no attribute; draw at once */

void display_open(struct display *out)
{
    *out = (struct display){
        .streams = {{.is_terminal = isatty(STDOUT_FILENO)}, {.is_terminal = isatty(STDERR_FILENO)}}};
    /* Some shells make their pipes of sockets. */
    struct stat status;
    out->has_pipe =
        fstat(STDOUT_FILENO, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

bool display_is_terminal(const struct display *display, int fd)
{
    return display->streams[fd - STDOUT_FILENO].is_terminal;
}

bool display_has_alternate_screen(const struct display *display, int fd)
{
    return display->streams[fd - STDOUT_FILENO].filter.terminal.changes &
           (TERMINAL_SCREEN_47 | TERMINAL_SCREEN_1047 | TERMINAL_SCREEN_1049);
}

static bool is_state_unknown(const struct display *display)
{
    return display->has_pipe || display->is_cut;
}

void display_add_output(struct display *display, int fd, struct buffer *out, const char *bytes, size_t length)
{
    display->has_later_output |= display->has_own_lines && length;
    if (!display->is_cut)
        escape_filter_add(&display->streams[fd - STDOUT_FILENO].filter, out, bytes, length);
}

/* Only the pen is reset and then restored: a running tool needs its margins and its screen. */
void display_add_own_lines(struct display *display, struct buffer *out, const struct buffer *lines)
{
    const struct terminal_state *first = &display->streams[0].filter.terminal;
    const struct terminal_state *second = &display->streams[1].filter.terminal;
    if (!lines->length)
        return;
    display->has_own_lines = true;
    if (is_state_unknown(display))
        buffer_add_text(out, safe_reset);
    unsigned pen = (first->changes | second->changes) & TERMINAL_PEN;
    terminal_state_undo(out, pen);
    buffer_add(out, lines->data, lines->length);
    if (pen)
        buffer_printf(out, "%s%s", first->pen, second->pen);
}

void display_add_end(struct display *display, int fd, struct buffer *out)
{
    escape_filter_end(&display->streams[fd - STDOUT_FILENO].filter, out);
}

static bool has_drawn(const struct display *display)
{
    return display->streams[0].filter.terminal.has_drawn || display->streams[1].filter.terminal.has_drawn;
}

bool display_may_have_lost_lines(const struct display *display)
{
    return display_is_terminal(display, STDERR_FILENO) &&
           (is_state_unknown(display) || display->has_later_output || has_drawn(display));
}

const char *display_line_start(const struct display *display)
{
    if (!display_is_terminal(display, STDERR_FILENO))
        return NULL;
    if (is_state_unknown(display))
        return safe_reset;
    /* The cursor may be amid the tool's text. */
    if (has_drawn(display))
        return "\r\n\033[J";
    /* Our text would take the direction and the character size of the line that the tool began. */
    if (display->streams[0].filter.mid_line || display->streams[1].filter.mid_line)
        return "\r\n";
    return NULL;
}

void display_report(const struct display *display, struct notices *notices)
{
    const struct escape_removals *first = &display->streams[0].filter.removed;
    const struct escape_removals *second = &display->streams[1].filter.removed;
    uint64_t others = first->others + second->others;
    if (first->clipboard || second->clipboard)
        notices_printf(notices, "output_filtered", NULL,
                       "the tool tried to set or read the terminal's clipboard, which was left out; " ADVICE);
    if (others)
        notices_printf(notices, "output_filtered", NULL,
                       "the terminal did not get %" PRIu64
                       " of the tool's escape sequences, which were unsafe, "
                       "unknown or unfinished; the first starts %s; " ADVICE,
                       others, first->others ? first->sample : second->sample);
}
