/* A session's answers, for a person. */
#include "programs/tooljail/session_print.h"

#include <inttypes.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/member.h"
#include "lib/cmdline/cli.h"
#include "lib/cmdline/report.h"
#include "sandbox/supervisor/display.h"

static void add_column(struct buffer *out, const char *text, size_t width)
{
    size_t start = out->length;
    text_add_printable(out, text);
    buffer_printf(out, "%*s  ", out->length - start < width ? (int)(width - (out->length - start)) : 0, "");
}

static const char *counted(struct arena *arena, uint64_t count, const char *noun, const char *plural_ending)
{
    return arena_printf(arena, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : plural_ending);
}

void session_print_entry(struct buffer *out, const json_t *session)
{
    AUTO_ARENA struct arena arena = {0};
    add_column(out, member_text(session, "name"), 12);
    add_column(out, member_text(session, "state"), 7);
    add_column(out, member_text(session, "policy"), 8);
    add_column(out, member_text(session, "workdir"), 0);
    if (json_object_get(session, "calls"))
        buffer_printf(out, "%s, %s", counted(&arena, member_count(session, "calls"), "call", "s"),
                      counted(&arena, member_count(session, "processes"), "process", "es"));
    else if (member_is(session, "state", "ended"))
        text_add_printable(out, arena_printf(&arena, "ended %s", member_text(session, "reason")));
    else
        text_add_printable(out, member_text(session, "error"));
    buffer_add_text(out, "\n");
}

void session_print_processes(struct buffer *out, const json_t *answer)
{
    size_t index;
    json_t *process;
    buffer_printf(out, "%7s  %-26s  %-5s  %8s  %7s  %s\n", "PID", "CALL", "STATE", "CPU", "MEMORY",
                  "COMMAND");
    json_array_foreach (json_object_get(answer, "processes"), index, process) {
        buffer_printf(out, "%7" PRIu64 "  ", member_count(process, "pid"));
        add_column(out, member_string(process, "call") ? member_text(process, "call") : "-", 26);
        add_column(out, member_text(process, "state"), 5);
        buffer_printf(out, "%7.1fs  %6.1fM  ", json_number_value(json_object_get(process, "cpu_ms")) / 1000,
                      (double)member_count(process, "memory_bytes") / (1 << 20));
        text_add_printable(out, member_text(process, "command"));
        buffer_add_text(out, "\n");
    }
}

static int print_stream(struct display *display, int fd, const json_t *stream)
{
    AUTO_BUFFER struct buffer bytes = {0}, filtered = {0};
    member_add_marked_bytes(&bytes, stream);
    if (!display_is_terminal(display, fd))
        return fd_write_all(fd, bytes.data, bytes.length);
    display_add_output(display, fd, &filtered, buffer_text(&bytes), bytes.length);
    display_add_end(display, fd, &filtered);
    return fd_write_all(fd, filtered.data, filtered.length);
}

static int print_call(const json_t *call, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer command = {0};
    size_t index;
    json_t *word;
    json_array_foreach (json_object_get(call, "argv"), index, word)
        buffer_printf(&command, " %s",
                      text_shell_word(&arena, json_is_string(word) ? json_string_value(word) : ""));
    cli_print("call %s, with %s left:%s", member_text(call, "id"),
              counted(&arena, member_count(call, "processes"), "process", "es"), buffer_text(&command));

    struct display display;
    display_open(&display);
    for (int i = 0; i < OUTPUT_STREAMS; i++)
        if (print_stream(&display, STDOUT_FILENO + i, json_object_get(call, output_names[i])) < 0)
            return errno == EPIPE ? 0 : error_set(err, errno, "write the output");
    const char *line_start = display_line_start(&display);
    if (line_start)
        fd_write_all(STDERR_FILENO, line_start, strlen(line_start));
    struct result late = result_from_json(&arena, call);
    report_result(&late, false);
    struct result filtered = {0};
    display_report(&display, &filtered.notices);
    report_result(&filtered, false);
    notices_free(&filtered.notices);
    return 0;
}

int session_print_logs(const json_t *answer, struct error *err)
{
    size_t index;
    json_t *call;
    if (member_count(answer, "calls_dropped"))
        cli_print("%" PRIu64 " earlier calls are no longer kept", member_count(answer, "calls_dropped"));
    json_array_foreach (json_object_get(answer, "calls"), index, call)
        if (print_call(call, err) < 0)
            return -1;
    return 0;
}
