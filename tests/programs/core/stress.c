/* stress SEED SECONDS: threads mutate one random graph, and track it in a model that holds no
 * pointer. They check that every node that they reach is whole, and count what they lose.
 * Prints the blocks and bytes lost. */
#include "case.h"

#include <stdatomic.h>
#include <sys/socket.h>

enum { THREADS = 4, NODES = 4096, EDGES = 3, ROOTS = 16, CHECK_EVERY = 512, NONE = -1 };

struct node {
    struct node *edges[EDGES];
    uint64_t serial;
    uint32_t id, size;
};

/* Ids only. A node is lost once a walk over the model no longer finds it. */
static struct {
    uint64_t serial;
    uint32_t size;
    int edges[EDGES];
    int seen;
} model[NODES];

/* Where roots live: each thread's stack and TLS, and these. */
enum { ON_STACK, IN_TLS, IN_DATA, IN_SHARED, IN_MAPPING, PLACES };
static struct node *in_data[THREADS][ROOTS];
static __thread struct node *in_tls[ROOTS];
static struct node **roots[THREADS][PLACES];
static int root_ids[THREADS][PLACES][ROOTS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t together;
static int spare_ids[NODES], spare_count, walks;
static uint64_t serials, lost_blocks, lost_bytes;
static long deadline;
static unsigned first_seed;

static void check_node(const struct node *node, int id)
{
    CHECK((node == NULL) == (id == NONE));
    if (node)
        CHECK(node->id == (uint32_t)id && node->serial == model[id].serial &&
              node->size == model[id].size && intact(node + 1, node->size - sizeof *node, id));
}

static void visit(const struct node *node, int id)
{
    check_node(node, id);
    if (!node || model[id].seen == walks)
        return;
    model[id].seen = walks;
    for (int edge = 0; edge < EDGES; edge++)
        visit(node->edges[edge], model[id].edges[edge]);
}

static void check_everything(void)
{
    walks++;
    for (int thread = 0; thread < THREADS; thread++)
        for (int place = 0; place < PLACES; place++)
            for (int i = 0; i < ROOTS; i++)
                visit(roots[thread][place][i], root_ids[thread][place][i]);
    for (int id = 0; id < NODES; id++) {
        if (model[id].size && model[id].seen != walks) {
            lost_blocks++;
            lost_bytes += model[id].size;
            model[id].size = 0;
            spare_ids[spare_count++] = id;
        }
    }
}

/* A place for a pointer, and its twin in the model. */
struct slot {
    struct node **pointer;
    int *id;
};

static struct slot pick_slot(unsigned *seed)
{
    int thread = rand_r(seed) % THREADS, place = rand_r(seed) % PLACES, i = rand_r(seed) % ROOTS;
    struct slot slot = { &roots[thread][place][i], &root_ids[thread][place][i] };
    while (*slot.pointer && rand_r(seed) % 4) {
        int edge = rand_r(seed) % EDGES;
        check_node(*slot.pointer, *slot.id);
        slot = (struct slot){ &(*slot.pointer)->edges[edge], &model[*slot.id].edges[edge] };
    }
    return slot;
}

/* Sizes leave slack, so that no pointer is also just past the end of another block. */
static NOINLINE void insert(struct slot slot, unsigned *seed)
{
    int id = spare_ids[--spare_count];
    uint32_t size = 16 * (3 + rand_r(seed) % (rand_r(seed) % 64 ? 16 : 2048));
    struct node *node = malloc(size);
    CHECK(node);
    *node = (struct node){ { *slot.pointer }, ++serials, id, size };
    fill(node + 1, size - sizeof *node, id);
    model[id] = (__typeof__(*model)){ serials, size, { *slot.id, NONE, NONE }, 0 };
    *slot.pointer = node;
    *slot.id = id;
}

/* For a while the only copy is in the kernel. */
static NOINLINE void send_around(struct slot slot, const int channel[2])
{
    CHECK(write(channel[1], slot.pointer, sizeof(void *)) == sizeof(void *));
    *slot.pointer = NULL;
    scrub();
    sched_yield();
    CHECK(read(channel[0], slot.pointer, sizeof(void *)) == sizeof(void *));
}

static NOINLINE void mutate(unsigned *seed, const int channels[2][2])
{
    struct slot slot = pick_slot(seed), other = pick_slot(seed);
    int choice = rand_r(seed) % 100;
    if (spare_count == 0 || rand_r(seed) % CHECK_EVERY == 0) {
        check_everything();
        choice = 99;
    }
    if (choice < 55) {
        insert(slot, seed);
    } else if (choice < 80) {
        *slot.pointer = *other.pointer;
        *slot.id = *other.id;
    } else if (choice < 82) {
        send_around(slot, channels[choice % 2]);
    } else {
        *slot.pointer = NULL;
        *slot.id = NONE;
    }
}

/* Outside the lock, so that stops land inside malloc, realloc and free on several threads at once.
 */
static NOINLINE void shuffle_private(void *blocks[ROOTS], size_t sizes[ROOTS], unsigned *seed)
{
    int i = rand_r(seed) % ROOTS;
    size_t size = 1 + rand_r(seed) % (rand_r(seed) % 32 ? 300 : 40000);
    CHECK(intact(blocks[i], sizes[i], i));
    if (rand_r(seed) % 2) {
        CHECK(blocks[i] = realloc(blocks[i], size));
        CHECK(intact(blocks[i], size < sizes[i] ? size : sizes[i], i));
    } else {
        free(blocks[i]);
        blocks[i] = malloc(size);
    }
    fill(blocks[i], sizes[i] = size, i);
}

static void *work(void *argument)
{
    int thread = (int)(intptr_t)argument, channels[2][2];
    unsigned seed = first_seed * THREADS + thread;
    struct node *on_stack[ROOTS] = { 0 };
    void *blocks[ROOTS] = { 0 };
    size_t sizes[ROOTS] = { 0 };
    CHECK(pipe(channels[0]) == 0 && socketpair(AF_UNIX, SOCK_DGRAM, 0, channels[1]) == 0);
    roots[thread][ON_STACK] = on_stack;
    roots[thread][IN_TLS] = in_tls;
    roots[thread][IN_DATA] = in_data[thread];
    roots[thread][IN_SHARED] = map_anonymous(4096, MAP_SHARED);
    roots[thread][IN_MAPPING] = map_anonymous(4096, MAP_PRIVATE);
    pthread_barrier_wait(&together);
    while (now_ms() < deadline) {
        pthread_mutex_lock(&lock);
        for (int i = 0; i < 32; i++)
            mutate(&seed, channels);
        pthread_mutex_unlock(&lock);
        for (int i = 0; i < 32; i++)
            shuffle_private(blocks, sizes, &seed);
    }
    for (int i = 0; i < ROOTS; i++)
        free(blocks[i]);
    if (pthread_barrier_wait(&together) != 0) {
        check_everything();
        for (int i = 0; i < THREADS * PLACES; i++)
            memset(roots[i / PLACES][i % PLACES], 0, sizeof on_stack);
        memset(root_ids, NONE, sizeof root_ids);
        check_everything();
    }
    pthread_barrier_wait(&together);
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    first_seed = strtoul(argv[1], NULL, 10);
    deadline = now_ms() + 1000 * strtol(argv[2], NULL, 10);
    /* Enough of a heap for collections to use a snapshot, on odd seeds. */
    void *volatile ballast = first_seed % 2 ? block(8 << 20, 0) : NULL;
    memset(root_ids, NONE, sizeof root_ids);
    for (; spare_count < NODES; spare_count++)
        spare_ids[spare_count] = spare_count;
    pthread_t threads[THREADS];
    pthread_barrier_init(&together, NULL, THREADS);
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++)
        join(threads[i]);
    free(ballast);
    printf("%lu %lu\n", lost_blocks, lost_bytes);
    return done();
}
