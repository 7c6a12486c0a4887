/* `losses WAY...` loses a block in each way. A comment names the way on the line of its loss. */
#include "case.h"

#include <setjmp.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <ucontext.h>

struct config {
    char *name, *path;
};

char *volatile global, *volatile second, *volatile third, *volatile fourth, *volatile fifth;
volatile long sink;

static NOINLINE void config_free(struct config *config)
{
    free(config->name);
    free(config); /* freed */
}

static NOINLINE struct config *config_new(void)
{
    struct config *config = calloc(1, sizeof *config);
    config->name = block(10, 0);
    config->path = block(30, 0); /* stored */
    return config;
}

static NOINLINE void freed(void)
{
    config_free(config_new());
    sink++;
}

static NOINLINE void wipe_and_free(struct config *config, size_t size)
{
    free(config->name);
    explicit_bzero(config, size);
    free(config); /* wiped */
    sink++;
}

static NOINLINE void wiped(void)
{
    wipe_and_free(config_new(), sizeof(struct config));
    sink++;
}

static NOINLINE void keep(char *volatile *place)
{
    *place = block(40, 0);
    sink++;
}

static NOINLINE void overwritten(void)
{
    keep(&global);
    for (int i = 0; i < 100000; i++)
        free(block(20, i));
    global = "again"; /* overwritten */
}

static NOINLINE int load(int i)
{
    char *text = block(100, i);
    if (!intact(text, 100, i))
        return -1;
    if (i == 7321)
        return -2; /* returned */
    free(text);
    return 0;
}

static NOINLINE void returned(void)
{
    for (int i = 0; i < 10000; i++)
        load(i);
}

static NOINLINE void dropped(void)
{
    block(50, 0); /* dropped */
    sink++;
}

static NOINLINE void scope(void)
{
    for (int i = 0; i < 9; i++) {
        char *item = block(60, i);
        if (i == 4)
            continue; /* scope */
        free(item);
    }
}

static NOINLINE int long_loop(void)
{
    char *item = block(70, 0);
    for (long i = 0; i < 3000000; i++)
        sink += i;
    if (sink)
        return 1; /* long_loop */
    free(item);
    return 0;
}

static NOINLINE void out_parameter(void)
{
    void *aligned;
    CHECK(posix_memalign(&aligned, 64, 80) == 0);
    sink++;
} /* out_parameter */

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)b, *(char *const *)a);
}

char **names;

static NOINLINE void add_name(int i)
{
    names = realloc(names, (size_t)(i + 1) * sizeof *names);
    CHECK(asprintf(&names[i], "%03d", i) > 0);
}

static NOINLINE void sorted(void)
{
    for (int i = 0; i < 200; i++)
        add_name(i);
    qsort(names, 200, sizeof *names, compare);
    for (int i = 0; i < 199; i++)
        free(names[i]);
    free(names); /* sorted */
    names = NULL;
}

volatile struct __attribute__((packed)) {
    char kind[3];
    char *item;
} odd;

static NOINLINE void packed(void)
{
    keep(&global);
    odd.item = global;
    global = NULL;
    nap(1);
    odd.item = NULL; /* packed */
}

struct node {
    struct node *next, *previous;
} *volatile ring;

static NOINLINE void grow_ring(void)
{
    struct node *node = malloc(sizeof *node), *next = ring ? ring : node;
    node->previous = node;
    *node = (struct node){ next, next->previous };
    node->previous->next = node;
    next->previous = node;
    ring = node;
}

static NOINLINE void cycle(void)
{
    for (int i = 0; i < 300; i++)
        grow_ring();
    ring = NULL; /* cycle */
}

static NOINLINE void *take_argument(void *argument)
{
    sink += intact(argument, 90, 0);
    return NULL; /* argument */
}

static NOINLINE void argument(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, take_argument, block(90, 0));
    join(thread);
}

_Thread_local char *volatile cache;

static NOINLINE void *fill_cache(void *unused)
{
    cache = block(95, 0); /* thread_local */
    return unused;
}

static NOINLINE void thread_local(void)
{
    join(start(fill_cache));
}

static jmp_buf escape;

static NOINLINE void throw(void)
{
    longjmp(escape, 1);
}

static NOINLINE void risk(void)
{
    char *volatile item = block(110, 0);
    throw(); /* jumped */
    free(item);
}

static NOINLINE void jumped(void)
{
    if (!setjmp(escape))
        risk();
    scrub();
}

static NOINLINE void stream(void)
{
    FILE *file = fopen("/dev/null", "r");
    if (fgetc(file) == EOF)
        return; /* stream */
    fclose(file);
}

/* No search can see it, so only its later use shows that it was not lost before. */
static NOINLINE void hidden(void)
{
    static volatile uintptr_t disguised;
    keep(&global);
    disguised = ~(uintptr_t)global;
    global = NULL;
    nap(1);
    global = (char *)~disguised;
    sink += global[0];
    global = NULL; /* hidden */
}

static NOINLINE void by_kernel(void)
{
    keep(&global);
    int zeros = open("/dev/zero", O_RDONLY);
    CHECK(read(zeros, (void *)&global, sizeof global) == sizeof global);
    close(zeros);
}

static void tick(int number)
{
    sink += number;
}

static NOINLINE int amid_signals(void)
{
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 500 }, { 0, 500 } }, NULL);
    char *item = block(120, 0);
    for (int i = 0; i < 200; i++)
        sink += i % 3 ? i % 5 ? i % 7 ? 1 : getpid() : getppid() : intact(item, 120, 0);
    setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
    return 0; /* amid_signals */
}

static void *wait_in_epoll(void *unused)
{
    struct epoll_event event;
    CHECK(epoll_wait(epoll_create1(0), &event, 1, 100) == 0);
    return unused;
}

static NOINLINE void beside_waiter(void)
{
    pthread_t waiter = start(wait_in_epoll);
    nap(20);
    keep(&global);
    join(waiter);
    global = NULL; /* beside_waiter */
}

static NOINLINE void in_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        keep(&global);
        global = NULL; /* in_child */
        exit(done());
    }
    expect_exit(child, 0);
}

static NOINLINE void together(void)
{
    keep(&global);
    keep(&second);
    keep(&third);
    keep(&fourth);
    keep(&fifth);
    fifth = NULL;
    fourth = NULL;
    third = NULL;
    second = NULL;
    global = NULL;
}

static NOINLINE long count_run(void)
{
    int file = open("runs", O_WRONLY | O_CREAT | O_APPEND, 0600);
    CHECK(write(file, "x", 1) == 1);
    long count = lseek(file, 0, SEEK_CUR);
    close(file);
    return count;
}

static NOINLINE void lose_one_of(long lost)
{
    for (long i = 0; i < 100; i++) {
        keep(&global);
        if (i != lost)
            free(global);
        global = NULL; /* later, earlier */
    }
}

static NOINLINE void counted(void)
{
    count_run();
}

static NOINLINE void once(void)
{
    lose_one_of(count_run() == 1 ? 5 : -1);
}

static NOINLINE void later(void)
{
    lose_one_of(50 + 3 * count_run());
}

static NOINLINE void earlier(void)
{
    lose_one_of(50 - 3 * count_run());
}

static NOINLINE void from_input(void)
{
    for (char line[80]; fgets(line, sizeof line, stdin);) {
        keep(&global);
        if (line[0] == 'a')
            global = NULL; /* from_input a */
        if (line[0] == 'b')
            global = NULL; /* from_input b */
        free(global);
    }
}

/* In its second run it says so, and waits while it holds the block. */
static NOINLINE void stalls(void)
{
    keep(&global);
    if (count_run() == 2) {
        signal(SIGTERM, SIG_IGN);
        dprintf(open("pid", O_WRONLY | O_CREAT, 0600), "%d\n", getpid());
        while (access("go", F_OK) != 0)
            nap(5);
        count_run();
    }
    global = NULL;
}

struct object {
    int references;
    char name[12];
};

struct owner {
    struct object *object;
};

static NOINLINE struct object *object_new(void)
{
    struct object *object = calloc(1, sizeof *object);
    object->references = 1;
    return object;
}

static NOINLINE void retain(struct object *object)
{
    object->references++;
}

static NOINLINE void release(struct object *object)
{
    if (--object->references == 0)
        free(object);
}

static NOINLINE struct owner *adopt_well(struct object *object)
{
    struct owner *owner = malloc(sizeof *owner);
    retain(object);
    owner->object = object;
    return owner;
}

static NOINLINE struct owner *adopt_badly(struct object *object)
{
    struct owner *owner = malloc(sizeof *owner);
    retain(object);
    owner->object = object;
    return owner;
}

static NOINLINE void owner_free(struct owner *owner)
{
    release(owner->object);
    free(owner);
}

static NOINLINE void show(struct object *object)
{
    retain(object);
    sink += object->name[0];
    release(object);
    sink++;
}

static NOINLINE void owners(void)
{
    struct object *object = object_new();
    struct owner *first = adopt_well(object), *bad = adopt_badly(object),
                 *last = adopt_well(object);
    for (int i = 0; i < 300; i++)
        show(object);
    release(object);
    owner_free(last);
    owner_free(first);
    free(bad);
    sink++;
}

static inline struct object *share(struct object *object)
{
    if (object)
        object->references++;
    return object;
}

NOINLINE struct object *owner_get(const struct owner *owners, int index)
{
    sink += index;
    return share(owners[index].object);
}

/* It returns a pointer and does nothing after the count, but the reference is its own. */
NOINLINE struct owner *owner_set(struct owner *owner, struct object *object)
{
    owner->object = object;
    share(object);
    return owner;
}

NOINLINE void start_timer(struct object *object)
{
    nap(1);
    object->references++;
}

static inline struct object *inlined_new(void)
{
    struct object *object = calloc(1, sizeof *object);
    object->references = 1;
    return object;
}

static NOINLINE struct object *wrapped_new(void)
{
    return inlined_new();
}

static NOINLINE void by_getter(void)
{
    struct object *object = object_new();
    struct owner *owner = adopt_well(object);
    release(object);
    sink += owner_get(owner, 0)->name[0];
    owner_free(owner);
    sink++;
}

static NOINLINE void by_setter(void)
{
    struct owner *owner = malloc(sizeof *owner);
    struct object *object = object_new();
    struct owner *good = adopt_well(object);
    release(object);
    sink += owner_set(owner, object) == owner;
    free(owner);
    owner_free(good);
    sink++;
}

static NOINLINE void by_timer(void)
{
    struct object *object = object_new();
    struct owner *owner = adopt_well(object);
    release(object);
    start_timer(object);
    owner_free(owner);
    sink++;
}

static NOINLINE void by_birth(void)
{
    owner_free(adopt_well(inlined_new()));
    sink++;
}

static NOINLINE void by_factory(void)
{
    owner_free(adopt_well(wrapped_new()));
    sink++;
}

static NOINLINE void owner_clear(struct owner *owner)
{
    struct object *object = owner->object;
    owner->object = NULL;
    release(object);
    free(owner);
}

static NOINLINE void creator_first(void)
{
    struct object *object = object_new();
    struct owner *bad = adopt_badly(object), *good = adopt_well(object);
    release(object);
    free(bad);
    owner_clear(good);
    sink++;
}

struct object *volatile kept, *volatile returned_to;

static NOINLINE void set_kept(struct object *object)
{
    kept = share(object);
}

static NOINLINE void set_returned(struct object *object)
{
    returned_to = share(object);
}

static NOINLINE void clear_both(void)
{
    kept = NULL;
    release(returned_to);
    returned_to = NULL;
}

static NOINLINE void two_globals(void)
{
    struct object *object = object_new();
    set_kept(object);
    set_returned(object);
    release(object);
    clear_both();
}

static NOINLINE void either(void)
{
    struct object *object = object_new();
    start_timer(object);
    release(object);
}

static ucontext_t outside, inside;

static void suspend(void)
{
    char *volatile item = block(130, 0);
    swapcontext(&inside, &outside);
    free(item);
}

static NOINLINE void coroutine(void)
{
    char *stack = malloc(1 << 18);
    getcontext(&inside);
    inside.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = 1 << 18 };
    makecontext(&inside, suspend, 0);
    swapcontext(&outside, &inside);
    explicit_bzero(&inside, sizeof inside);
    free(stack); /* coroutine */
    sink++;
}

static NOINLINE void packed_local(void)
{
    volatile struct epoll_event event = { .data.ptr = block(140, 0) };
    nap(1);
    event.data.ptr = NULL; /* packed_local */
    sink += event.events;
}

/* clang-format off */
static NOINLINE int brace(void)
{
    char *item = block(150, 0);
    if (intact(item, 150, 0))
        return 1; /* brace */
    free(item);
    return 0; }
/* clang-format on */

static NOINLINE void change_length(int *length, int by)
{
    *length += by;
}

static NOINLINE void queued(void)
{
    int *length = calloc(4, sizeof *length);
    for (int i = 0; i < 4; i++)
        change_length(length, i < 3 ? 1 : -1);
}

#define WAY(name)                                                                                  \
    {                                                                                              \
#name, (void (*)(void))(name)                                                              \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {
        WAY(freed),        WAY(wiped),        WAY(overwritten),   WAY(returned),
        WAY(dropped),      WAY(scope),        WAY(long_loop),     WAY(out_parameter),
        WAY(sorted),       WAY(packed),       WAY(cycle),         WAY(argument),
        WAY(thread_local), WAY(jumped),       WAY(stream),        WAY(hidden),
        WAY(by_kernel),    WAY(amid_signals), WAY(beside_waiter), WAY(in_child),
        WAY(together),     WAY(counted),      WAY(once),          WAY(later),
        WAY(earlier),      WAY(from_input),   WAY(stalls),        WAY(owners),
        WAY(queued),       WAY(by_getter),    WAY(by_setter),     WAY(by_timer),
        WAY(by_birth),     WAY(by_factory),   WAY(creator_first), WAY(two_globals),
        WAY(either),       WAY(coroutine),    WAY(packed_local),  WAY(brace),
    };
    for (int i = 1; i < argc; i++)
        for (size_t w = 0; w < sizeof ways / sizeof *ways; w++)
            if (strcmp(argv[i], ways[w].name) == 0)
                ways[w].run();
    return done();
}
