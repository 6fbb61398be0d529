/* Keeps track of which of a job's violations and notices are new. */
#include "programs/mcp/job.h"

#include "lib/base/member.h"

void job_init(struct mcp_job *out, const char *id, const char *command)
{
    *out = (struct mcp_job){.told = json_object()};
    snprintf(out->id, sizeof out->id, "%s", id);
    snprintf(out->command, sizeof out->command, "%s", command);
}

static void add_new(json_t *out, struct mcp_job *job, const char *part, const json_t *items, bool marks)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        AUTO_BUFFER struct buffer key = {0};
        buffer_printf(&key, "%s %s %s %s %s", part, member_text(item, "op"), member_text(item, "rule"),
                      member_text(item, "target"), member_text(item, "message"));
        if (json_object_get(job->told, key.data))
            continue;
        json_array_append(out, item);
        if (marks)
            member_put(&job->told, key.data, json_true());
    }
}

json_t *job_news(struct mcp_job *job, const json_t *status, bool marks)
{
    static const char *const lists[] = {"violations", "notices"};
    const json_t *own = json_object_get(status, "result"), *late = json_object_get(status, "late");
    if (!json_is_object(own))
        own = json_object_get(status, "so_far");
    json_t *news = json_pack("{s[] s[]}", lists[0], lists[1]);
    for (size_t i = 0; i < COUNT(lists); i++) {
        add_new(json_object_get(news, lists[i]), job, "own", json_object_get(own, lists[i]), marks);
        add_new(json_object_get(news, lists[i]), job, "late", json_object_get(late, lists[i]), marks);
    }
    return news;
}

void job_skip_result(struct mcp_job *job, const json_t *result)
{
    AUTO_JSON json_t *status = json_pack("{sO}", "result", result);
    json_decref(job_news(job, status, true));
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        job->offsets[i] = member_count(json_object_get(result, output_names[i]), "bytes");
}

void job_copy(struct mcp_job *out, const struct mcp_job *job)
{
    *out = *job;
    json_incref(out->told);
}

void job_free(struct mcp_job *job)
{
    json_decref(job->told);
    *job = (struct mcp_job){0};
}
