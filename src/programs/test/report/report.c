/* Collects the results of a run, and writes each format to its destination. */
#include "programs/test/report/report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/policy/policy.h"
#include "programs/test/report/baseline.h"
#include "programs/test/report/formats.h"

struct test_report {
    struct arena arena;
    struct test_results results;
    struct baseline baseline;
    const struct report_format *format; /* of stdout */
    int stdout_error;                   /* errno of the write that failed, after which there is no other */
    int junit;
};

static void report_free(struct test_report *report)
{
    for (size_t i = 0; i < report->results.cases.count; i++) {
        json_decref(report->results.cases.items[i].record);
        json_decref(report->results.cases.items[i].regressions);
    }
    json_decref(report->results.regressions);
    baseline_free(&report->baseline);
    fd_close(&report->junit);
    arena_free(&report->arena);
    free(report);
}

static void print(struct test_report *report, const struct buffer *text)
{
    if (!report->stdout_error && fd_write_all(STDOUT_FILENO, text->data, text->length) < 0)
        report->stdout_error = errno;
}

static bool is_same_file(int fd, const char *path)
{
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && S_ISREG(opened.st_mode) && stat(path, &named) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

/* An earlier report stays in the file until this one is ready. */
static int open_junit(struct test_report *report, const struct report_options *options, struct error *err)
{
    const char *path = options->junit;
    report->junit = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
    if (report->junit < 0)
        return error_set(err, errno, "--junit %s", path);
    if (options->baseline && is_same_file(report->junit, options->baseline))
        return error_set(err, 0, "--junit %s would overwrite the baseline; name another file", path);
    if (is_same_file(STDOUT_FILENO, path))
        return error_set(err, 0, "--junit %s would overwrite the standard output; name another file", path);
    /* As in `--junit tools.yaml`, from a user who takes the option for a switch. */
    struct stat status;
    if (policy_names_a_file(path_name(path)) && fstat(report->junit, &status) == 0 && status.st_size > 0)
        return error_set(err, 0, "--junit %s would overwrite what is named like a suite; name another file",
                         path);
    return 0;
}

int report_open(struct test_report **out, const struct report_options *options, struct error *err)
{
    struct test_report *report = memory_alloc(sizeof *report);
    report->results = (struct test_results){.options = *options, .regressions = json_array()};
    report->format = options->tap ? &report_tap : &report_console;
    if (options->json)
        report->format = &report_json;
    report->junit = -1;
    if ((options->baseline && baseline_load(&report->baseline, options->baseline, err) < 0) ||
        (options->junit && open_junit(report, options, err) < 0)) {
        report_free(report);
        return -1;
    }
    AUTO_BUFFER struct buffer text = {0};
    if (report->format->start)
        report->format->start(&text, &report->results);
    print(report, &text);
    *out = report;
    return 0;
}

void report_add(struct test_report *report, json_t *record)
{
    struct test_results *results = &report->results;
    struct case_result item = {
        .record = json_incref(record), .regressions = json_array(), .status = case_status_of(record)};
    baseline_compare(&report->baseline, &item);
    json_array_extend(results->regressions, item.regressions);
    results->counts[item.status]++;
    results->red_count += case_is_red(&item);
    LIST_ADD(&report->arena, &results->cases, item);

    AUTO_BUFFER struct buffer text = {0};
    if (report->format->add)
        report->format->add(&text, results, &item);
    print(report, &text);
}

static int write_junit(struct test_report *report, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    report_junit(&text, &report->results);
    /* EINVAL: a pipe or a device. */
    if ((ftruncate(report->junit, 0) < 0 && errno != EINVAL) ||
        fd_write_all(report->junit, text.data, text.length) < 0 || close(fd_take(&report->junit)) < 0)
        return error_set(err, errno, "write %s", report->results.options.junit);
    return 0;
}

static void annotate(struct test_report *report)
{
    const char *actions = getenv("GITHUB_ACTIONS");
    if (!actions || strcmp(actions, "true") != 0)
        return;
    AUTO_BUFFER struct buffer text = {0};
    report_github(&text, &report->results);
    /* Stdout has the same facts, so a failed write to stderr does not fail the run. */
    if (report->format == &report_console)
        print(report, &text);
    else
        fd_write_all(STDERR_FILENO, text.data, text.length);
}

int report_close(struct test_report *report, bool *green, struct error *err)
{
    struct test_results *results = &report->results;
    baseline_add_openings(&report->baseline, results->options.openings, results->regressions);
    if (results->cases.count >= results->options.planned)
        baseline_add_gone(&report->baseline, results->regressions);
    AUTO_BUFFER struct buffer text = {0};
    report->format->end(&text, results);
    print(report, &text);
    annotate(report);

    int status = report->junit < 0 ? 0 : write_junit(report, err);
    if (status == 0 && report->stdout_error)
        status = error_set(err, report->stdout_error, "write the report to the standard output");
    *green = status == 0 && results_are_green(results);
    report_free(report);
    return status;
}
