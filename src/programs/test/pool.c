/* Runs cases side by side. */
#include "programs/test/pool.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

struct job {
    pid_t pid; /* 0: free */
    int record;
    size_t index;
};

static int start(struct job *job, const struct trial_settings *settings, const struct test_case *test,
                 struct error *err)
{
    job->record = memfd_create("record", MFD_CLOEXEC);
    job->pid = job->record < 0 ? -1 : process_fork();
    if (job->pid == 0)
        _exit(text_write_json_line(job->record, verdict_reach(settings, test)) < 0);
    return job->pid < 0 ? error_set(err, errno, "start a case (try fewer --jobs)") : 0;
}

/* Waits for one of JOBS, and puts its record in its place in RECORDS. */
static void finish_one(struct job *jobs, const struct case_list *cases, json_t *records)
{
    pid_t pid = wait(NULL);
    for (struct job *job = jobs; job < jobs + POOL_MAX_JOBS; job++) {
        if (job->pid != pid)
            continue;
        json_t *record = text_read_json_file(job->record);
        if (!record)
            record = verdict_without_run(&cases->items[job->index], "failed",
                                         "its runner was killed; if memory ran out, try fewer --jobs");
        json_array_set_new(records, job->index, record);
        fd_close(&job->record);
        job->pid = 0;
    }
}

int pool_run(struct report *report, const struct case_list *cases, const struct trial_settings *settings,
             size_t jobs, struct error *err)
{
    struct job places[POOL_MAX_JOBS] = {0};
    AUTO_JSON json_t *records = json_array();
    for (size_t reported = 0; reported < cases->count;) {
        for (struct job *job = places; job < places + jobs; job++) {
            if (job->pid || json_array_size(records) == cases->count)
                continue;
            job->index = json_array_size(records);
            json_array_append_new(records, json_null());
            if (start(job, settings, &cases->items[job->index], err) < 0)
                return -1;
        }
        finish_one(places, cases, records);
        for (; json_is_object(json_array_get(records, reported)); reported++)
            report_add(report, json_array_get(records, reported));
    }
    return 0;
}
