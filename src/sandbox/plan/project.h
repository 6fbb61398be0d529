/* The rules that come from scanning the project itself. Private to this directory. */
#pragma once

#include "sandbox/plan/planner.h"
#include "sandbox/plan/search.h"

/* project.c: scans the workdir and its repositories. Call it after the layout is planned. */
void project_scan(struct planner *planner);
/* The user's work trees beneath the workdir: SUBMODULES, protected like it, or the others, reviewed. */
struct string_list project_tops(struct planner *planner, bool submodules);
/* Gives SEARCH the rules for what git runs, and for `workdir.review_beneath`. */
void project_add_rules(struct planner *planner, struct search *search);

/* secrets.c */
void secrets_plan(struct planner *planner, struct search *search);

/* rules.c: adds a copy of GIVEN, whose pattern is relative to the link-free DIRECTORY. */
void rules_add(struct plan *plan, struct search *search, struct rule given, const char *directory);
/* The rule for ENTRY of the list `workdir.LIST`, which is "review" or "review_beneath". */
struct rule rules_for_review(struct planner *planner, const char *list, const struct entry *entry);
