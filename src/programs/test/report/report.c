/* Keeps the tally of a run, and writes each form where it belongs. */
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
#include "programs/test/report/forms.h"

struct report {
    struct arena arena;
    struct tally tally;
    struct baseline baseline;
    const struct form *form; /* of stdout */
    int stdout_error;        /* errno of the write that failed, after which there is no other */
    int junit;
};

static void report_free(struct report *report)
{
    for (size_t i = 0; i < report->tally.cases.count; i++) {
        json_decref(report->tally.cases.items[i].record);
        json_decref(report->tally.cases.items[i].regressions);
    }
    json_decref(report->tally.regressions);
    baseline_free(&report->baseline);
    fd_close(&report->junit);
    arena_free(&report->arena);
    free(report);
}

static void show(struct report *report, const struct buffer *text)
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
static int open_junit(struct report *report, const struct report_options *options, struct error *err)
{
    const char *path = options->junit;
    report->junit = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
    if (report->junit < 0)
        return error_set(err, errno, "--junit %s", path);
    if (options->baseline && is_same_file(report->junit, options->baseline))
        return error_set(err, 0, "--junit %s would overwrite the baseline; name another file", path);
    if (is_same_file(STDOUT_FILENO, path))
        return error_set(err, 0, "--junit %s would overwrite the standard output; name another file", path);
    /* As in `--junit tools.yaml`, by one who takes the option for a switch. */
    struct stat status;
    if (policy_names_a_file(path_name(path)) && fstat(report->junit, &status) == 0 && status.st_size > 0)
        return error_set(err, 0, "--junit %s would overwrite what is named like a suite; name another file",
                         path);
    return 0;
}

int report_open(struct report **out, const struct report_options *options, struct error *err)
{
    struct report *report = memory_alloc(sizeof *report);
    report->tally = (struct tally){.options = *options, .regressions = json_array()};
    report->form = options->json ? &form_json : options->tap ? &form_tap : &form_person;
    report->junit = -1;
    if ((options->baseline && baseline_load(&report->baseline, options->baseline, err) < 0) ||
        (options->junit && open_junit(report, options, err) < 0)) {
        report_free(report);
        return -1;
    }
    AUTO_BUFFER struct buffer text = {0};
    if (report->form->start)
        report->form->start(&text, &report->tally);
    show(report, &text);
    *out = report;
    return 0;
}

void report_add(struct report *report, json_t *record)
{
    struct tally *tally = &report->tally;
    struct tally_case item = {
        .record = json_incref(record), .regressions = json_array(), .status = tally_status_of(record)};
    baseline_compare(&report->baseline, &item);
    json_array_extend(tally->regressions, item.regressions);
    tally->counts[item.status]++;
    LIST_ADD(&report->arena, &tally->cases, item);

    AUTO_BUFFER struct buffer text = {0};
    if (report->form->add)
        report->form->add(&text, tally, &item);
    show(report, &text);
}

static int write_junit(struct report *report, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    form_junit(&text, &report->tally);
    /* EINVAL: a pipe or a device. */
    if ((ftruncate(report->junit, 0) < 0 && errno != EINVAL) ||
        fd_write_all(report->junit, text.data, text.length) < 0 || close(fd_take(&report->junit)) < 0)
        return error_set(err, errno, "write %s", report->tally.options.junit);
    return 0;
}

static void annotate(struct report *report)
{
    const char *actions = getenv("GITHUB_ACTIONS");
    if (!actions || strcmp(actions, "true") != 0)
        return;
    AUTO_BUFFER struct buffer text = {0};
    form_github(&text, &report->tally);
    /* Stdout has the same facts, so the run does not fail with stderr. */
    if (report->form == &form_person)
        show(report, &text);
    else
        fd_write_all(STDERR_FILENO, text.data, text.length);
}

int report_close(struct report *report, bool *green, struct error *err)
{
    struct tally *tally = &report->tally;
    baseline_add_openings(&report->baseline, tally->options.openings, tally->regressions);
    if (tally->cases.count >= tally->options.planned)
        baseline_add_gone(&report->baseline, tally->regressions);
    AUTO_BUFFER struct buffer text = {0};
    report->form->end(&text, tally);
    show(report, &text);
    annotate(report);

    int status = report->junit < 0 ? 0 : write_junit(report, err);
    if (status == 0 && report->stdout_error)
        status = error_set(err, report->stdout_error, "write the report to the standard output");
    *green = status == 0 && tally_is_green(tally);
    report_free(report);
    return status;
}
