/* The names of `workdir.review`. */
#include "sandbox/plan/review.h"

#include <string.h>

#include "lib/base/glob.h"
#include "lib/base/path.h"
#include "sandbox/plan/search.h"

static bool is_pinned_by_another_rule(const struct ruled_paths *links, const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    struct ruled_paths above = plan_items_above(&arena, links, path);
    for (size_t i = 0; i < above.count; i++)
        if (!above.items[i].rule->reviews && strcmp(above.items[i].path, path) == 0)
            return true;
    return false;
}

/* For fast lookup: each `review_beneath` name found adds a pattern, and the observer checks every call. */
static void index_patterns(struct plan *plan)
{
    for (size_t i = 0; i < plan->reviewed.patterns.count; i++) {
        const char *pattern = plan->reviewed.patterns.items[i];
        char *path = glob_literal(&plan->arena, pattern);
        if (path) {
            LIST_ADD(&plan->arena, &plan->reviewed.literal, path_clean(path));
        } else {
            LIST_ADD(&plan->arena, &plan->reviewed.wild, pattern);
        }
    }
    PATH_SORT(plan->reviewed.literal);
}

void plan_note_reviewed(struct plan *plan, struct search *search)
{
    index_patterns(plan);
    for (size_t i = 0; i < search->matches.count; i++)
        if (search->matches.items[i].rule->reviews)
            LIST_ADD(&plan->arena, &plan->reviewed.present, search->matches.items[i].path);
    /* A link has one pin, which must not name the rule for review where a stricter one holds too. */
    struct ruled_paths links = {0};
    for (size_t i = 0; i < search->links.count; i++) {
        struct ruled_path link = search->links.items[i];
        if (link.rule->reviews && is_pinned_by_another_rule(&search->links, link.path))
            continue;
        LIST_ADD(&plan->arena, &links, link);
        if (link.rule->reviews)
            LIST_ADD(&plan->arena, &plan->reviewed.present, link.path);
    }
    search->links = links;
    PATH_SORT(plan->reviewed.present);
}

const struct rule *plan_forbids_copy(const struct plan *plan, const char *path)
{
    const struct ruled_path *mask = plan_mask_at(plan, path);
    if (mask && !mask->rule->reviews)
        return mask->rule;
    const struct rule *absent_name = plan_absent_name_at(plan, path);
    if (absent_name && !absent_name->reviews)
        return absent_name;
    return plan_hides(plan, path);
}

const struct rule *plan_forbids_copied_tree(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->masks.count; i++)
        if (!plan->masks.items[i].rule->reviews && path_within(plan->masks.items[i].path, path))
            return plan->masks.items[i].rule;
    return plan_forbids_copy(plan, path);
}

bool plan_reviews_beneath(const struct plan *plan, const char *path)
{
    return scan_reaches(plan->workdir, path) && path_name(path) > path + strlen(plan->workdir) + 1 &&
           name_lists_reviewed(&plan->project.names, path_name(path));
}

static bool matches_pattern(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->reviewed.wild.count; i++)
        if (glob_match(plan->reviewed.wild.items[i], path))
            return true;
    return plan_reviews_beneath(plan, path);
}

static bool is_listed(const struct plan *plan, const char *path)
{
    if (plan_list_has(&plan->reviewed.literal, path))
        return true;
    /* The next two checks find the target of a link. */
    if (plan_list_has(&plan->reviewed.present, path))
        return true;
    const struct rule *absent_name = plan_absent_name_at(plan, path);
    return absent_name && absent_name->reviews;
}

static bool can_have_copy(const struct plan *plan, const char *name)
{
    const struct ruled_path *mask = plan_mask_at(plan, name), *pin = plan_pin_at(plan, name);
    if ((mask && strcmp(mask->path, name) != 0) || (pin && !pin->rule->reviews))
        return false;
    return plan_mount_at(plan, name) == plan_mount_at(plan, plan->workdir) && !plan_forbids_copy(plan, name);
}

bool plan_reviewed_name(char out[PATH_MAX], const struct plan *plan, const char *path)
{
    if (!path_within(path, plan->workdir) || strlen(path) >= PATH_MAX)
        return false;
    /* Most paths lie beneath no listed name, which spares three searches at each of their levels. */
    bool may_be_listed = plan_list_above(&plan->reviewed.literal, path) ||
                         plan_list_above(&plan->reviewed.present, path) || plan_absent_name_above(plan, path);
    for (const char *end = path + strlen(plan->workdir); *end;) {
        end = strchrnul(end + 1, '/');
        *(char *)mempcpy(out, path, (size_t)(end - path)) = '\0';
        if (matches_pattern(plan, out) || (may_be_listed && is_listed(plan, out)))
            return can_have_copy(plan, out);
    }
    return false;
}
