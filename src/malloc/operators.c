#include "malloc/operators.h"

#include "backtrace/replaced_allocator.h"
#include "os/symbols.h"
#include "process/process.h"

#include <stdlib.h>

#define OPERATOR_NAME(name, ...) #name,

_Atomic int operators_decision;

static const char *const names[OPERATORS] = { EACH_OPERATOR(OPERATOR_NAME, OPERATOR_NAME) };
static void *_Atomic hidden[OPERATORS];

static bool is_replaced(const char *name)
{
    if (symbol_first(name).module != symbols_own_module())
        return true;
    /* The C++ runtime's and an allocator's only allocate. Any other may do more. */
    const struct link_map *next = symbol_next(name).module;
    return next && !symbol_in(next, "_ZSt15set_new_handlerPFvvE").module &&
           !symbol_in(next, "malloc").module;
}

bool operators_decide(void)
{
    bool ours = process_owns_malloc();
    for (size_t i = 0; ours && i < OPERATORS; i++)
        ours = !is_replaced(names[i]);
    operators_decision = ours ? 1 : -1;
    return ours;
}

void *operators_next(enum operator_number number)
{
    void *found = hidden[number];
    if (!found) {
        found = next_symbol(names[number]);
        hidden[number] = found;
        if (operators_decision < 0 && number < OPERATOR_ZdlPv)
            replaced_new_is_passed_on = true;
    }
    return found;
}

void operators_forget_code(void)
{
    for (size_t i = 0; i < OPERATORS; i++)
        hidden[i] = NULL;
    if (operators_decision < 0)
        operators_decide();
}

bool operators_handle_failure(void)
{
    typedef void action(void);
    action *(*get_handler)(void) = first_symbol("_ZSt15get_new_handlerv");
    action *handler = get_handler ? get_handler() : NULL;
    if (!handler)
        handler = first_symbol("_ZSt17__throw_bad_allocv");
    if (!handler)
        abort();
    handler();
    return true;
}
