/* Looks, once the jail is dead, for protected names that were absent and now are there. */
#pragma once

#include "audit/violations.h"
#include "plan/plan.h"

/* Each but those in CHECKED is a violation, and is left in place: it may be the user's. */
void sweep_vacancies(const struct plan *plan, struct string_list checked, struct violations *log);
