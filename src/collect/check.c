#include "collect/check.h"

#include "collect/blind_spots.h"
#include "collect/examination.h"
#include "collect/history.h"
#include "collect/journal.h"
#include "collect/publish.h"
#include "leak/start_pointers.h"
#include "resources/inventory.h"
#include "spill/ledger.h"

struct check {
    struct examination examination;
    const struct check_request *request;
    const struct recipient *recipient;
    const char *failure;
    struct inventory inventory;
    bool made, published;
};

static bool is_final(const struct check_request *request)
{
    return request->kind != RECORD_RUNNING || request->replaces_last;
}

static void begin(struct examination *examination)
{
    struct check *check = (struct check *)examination;
    check->inventory.is_last = check->request->kind != RECORD_RUNNING;
    check->inventory.precedes_exec = check->request->precedes_exec;
    inventory_begin(&check->inventory, &examination->roots, examination->result);
}

static enum failure_cause prepare(struct examination *examination)
{
    struct check *check = (struct check *)examination;
    inventory_confirm(&check->inventory, examination->result);
    examination->in_place = check->request->kind != RECORD_RUNNING || check->request->precedes_exec;
    if (check->request->kind != RECORD_RUNNING)
        check->recipient->expect_last_check();
    return FAILURE_NONE;
}

static void *explain(struct examination *examination)
{
    struct check *check = (struct check *)examination;
    struct arena *arena = examination->result;
    struct roots *roots = &examination->roots;
    struct findings *result = arena_allocate(arena, sizeof *result);
    struct census census;
    census_take_for_report(&census, roots);
    result->blind_spot = blind_spot_find();
    result->reachable = census.reachable;
    if (history.last_arena)
        probation_review(&result->probation, arena, &history.last.probation, &census);
    history_start_explanation(&result->explanation, arena);
    const uint32_t *group_of_lost = explain_lost(&result->explanation, &census.lost, false,
                                                 &examination->scratch, &roots->pagemap);
    vector_each(found, &census.possible)
        explanation_add_plain(&result->explanation, *found, RECORD_POSSIBLE);
    vector_each(found, &census.streams)
        explanation_add_plain(&result->explanation, *found, stream_kind(found->tag));
    if (!history.last_arena)
        sites_init(&result->probation.sites, arena, &history.last.probation.sites);
    ledger_settle(&result->explanation, &census.marker.written_off, &result->probation.sites,
                  collector_settings.mode == RECORD_DRY_RUN, &examination->scratch);
    if (check->request->memcheck)
        result->reachable =
            explain_reachable(&result->explanation, &census, roots, check->request->memcheck);
    zombies_find(&result->zombies, arena, roots, &census);
    struct live_profile *profile = NULL;
    if (check->request->profile) {
        struct profile_request request = *check->request->profile;
        request.holds_program = !examination->in_snapshot;
        result->profile = profile = profile_live_heap(&request, roots, &census, arena);
    }
    inventory_report(&check->inventory, roots, &census, group_of_lost, &result->explanation,
                     profile);
    result->descriptors = check->inventory.descriptors;
    if (check->inventory.lacks_mappings && !result->blind_spot)
        result->blind_spot = "bilge lost track of its mappings: it ran out of memory for them, or "
                             "a signal handler jumped out of mmap or munmap";
    return result;
}

static void publish(struct examination *examination, void *found)
{
    struct check *check = (struct check *)examination;
    const struct check_request *request = check->request;
    struct findings none = { .failure = check->failure, .probation = history.last.probation };
    struct findings *findings = found ? found : &none;
    findings->pause_ns = examination->world.pause_ns;
    findings->exit_stack = request->exit_stack;
    findings->is_silent_if_clean = request->is_silent_if_clean;
    publish_findings(&examination->scratch, check->recipient,
                     (struct delivery){ is_final(request) ? RECORD_FINAL : RECORD_INTERIM,
                                        request->precedes_exec ? RECORD_REPLACED : request->kind,
                                        .status = request->status },
                     findings);
    check->published = true;
}

static void make_check(struct check *check)
{
    struct examination *examination = &check->examination;
    check->made = true;
    if (is_final(check->request))
        activity_note_final_record();
    check->failure = activity_stand_down_cause();
    if (!check->failure && !examine(examination) &&
        !(examination->failure == FAILURE_SUPERSEDED && examination->gives_way))
        check->failure = failure_cause_text(examination->failure);
    if (check->failure) {
        journal_remark(is_final(check->request) ? RECORD_NOT_CHECKED : RECORD_DROPPED,
                       check->failure);
        examination_conclude_failure(examination);
        /* Silence would pass for a crash, which need not fail the gate. */
        if (!check->published && check->request->kind != RECORD_RUNNING)
            publish_bare_failure(check->recipient,
                                 (struct delivery){ RECORD_FINAL, check->request->kind,
                                                    .status = check->request->status });
    }
}

static long run_check(void *argument)
{
    struct check *check = argument;
    if (activity_stage() == ACTIVITY_RUNNING)
        make_check(check);
    if (check->request->kind != RECORD_RUNNING)
        activity_end();
    return 0;
}

bool check_process(const struct check_request *request)
{
    static const struct examination_steps steps = { prepare, explain, NULL, publish, begin };
    struct arena arena = { 0 };
    struct check check = {
        .examination = { &steps, &arena, .ages_blocks = request->profile,
                         .keeps_standard_error = true,
                         .keeps_world_stopped = request->keeps_world_stopped,
                         .gives_way = request->recipient, .insists = true },
        .request = request,
        .recipient = request->recipient ? request->recipient : collector_settings.recipient,
    };
    examination_drive(run_check, &check, request->parking, request->kind != RECORD_RUNNING);
    arena_release(&arena);
    return check.made;
}
