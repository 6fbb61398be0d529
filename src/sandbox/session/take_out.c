/*
 * Takes out and holds what the host would run. That needs dac_override_acquire, which works only with one
 * thread and cannot be undone, so a child does it, and reports through a pipe.
 */
#include "sandbox/session/take_out.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/result/result.h"
#include "sandbox/monitor/sweep.h"

/* The report is a struct listing. A notice's or a violation's text comes after its paths and its id. */
enum {
    REPORT_PATH = 'p',
    REPORT_ID = 'i',
    REPORT_HELD = 'h',
    REPORT_APPEARED = 'a',
    REPORT_VIOLATION = 'v',
    REPORT_END = 'e', /* with the error, if there is one */
};

enum {
    LARGEST_REPORT = 64 << 20
};

static void add_notice(struct buffer *report, const struct notice *notice)
{
    for (size_t i = 0; i < notice->paths.count; i++)
        listing_add_text(report, REPORT_PATH, notice->paths.items[i]);
    if (notice->id)
        listing_add_text(report, REPORT_ID, notice->id);
    listing_add_text(report, strcmp(notice->kind, "held") == 0 ? REPORT_HELD : REPORT_APPEARED,
                     notice->message);
}

static _Noreturn void run_child(int pipe, struct planted *planted, struct planted_search search,
                                const char *state, const char *command)
{
    struct notices notices = {0};
    struct violations log = {.policy = search.log->policy};
    struct error search_error, hold_error;
    struct buffer report = {0};
    search.notices = &notices;
    search.log = &log;
    const char *failure = planted_take_out(planted, &search, &search_error) < 0 ? search_error.message : "";
    if (planted_hold(planted, state, command, result_make_id, &notices, &hold_error) < 0)
        failure = hold_error.message;
    for (size_t i = 0; i < notices.count; i++)
        add_notice(&report, &notices.items[i]);
    for (size_t i = 0; i < log.count; i++) {
        listing_add_text(&report, REPORT_PATH, log.items[i].target);
        listing_add_text(&report, REPORT_VIOLATION, log.items[i].hint);
    }
    listing_add_text(&report, REPORT_END, failure);
    _exit(fd_write_all(pipe, report.data, report.length) < 0);
}

static int read_report(struct listing report, const struct planted_search *search, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct notice next = {0};
    LISTING_EACH(text, report)
    {
        if (text[0] == REPORT_END)
            return text[1] ? error_set(err, 0, "%s", text + 1) : 0;
        if (text[0] == REPORT_PATH) {
            LIST_ADD(&arena, &next.paths, text + 1);
        } else if (text[0] == REPORT_ID) {
            next.id = text + 1;
        } else if (text[0] == REPORT_VIOLATION && next.paths.count) {
            sweep_log_write(search->log, next.paths.items[0], "workdir.protect", text + 1);
            next = (struct notice){0};
        } else {
            next.kind = text[0] == REPORT_HELD ? "held" : "appeared";
            next.message = text + 1;
            notices_add(search->notices, &next);
            next = (struct notice){0};
        }
    }
    return error_set(err, 0, "the search for what the host would run was killed; look before you run git");
}

int take_out_in_child(struct planted *planted, const struct planted_search *search, const char *state,
                      const char *command, struct error *err)
{
    AUTO_FD int reading = -1, writing = -1;
    pid_t child = fd_pipe(&reading, &writing) < 0 ? -1 : fork();
    if (child < 0)
        return error_set(err, errno, "take out what the host would run; look before you run git");
    if (child == 0) {
        fd_close(&reading);
        run_child(writing, planted, *search, state, command);
    }
    fd_close(&writing);
    AUTO_BUFFER struct buffer report = {0};
    buffer_read(&report, reading, LARGEST_REPORT); /* A report that is cut short has no end. */
    fd_close(&reading);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    const char *start = buffer_text(&report);
    return read_report((struct listing){start, start + report.length}, search, err);
}
