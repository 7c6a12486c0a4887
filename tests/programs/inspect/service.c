/* A service with three habits: it loses a block for each request, remembers each client for ever,
 * and keeps a cache of bounded size. It serves without rest until its input ends, and answers each
 * line of input once it has served another BATCH requests. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CACHE_SLOTS = 4000, BATCH = 5000 };

struct client {
    long number;
    char *name;
    struct client *next;
};

static struct client *clients;
static char *cache[CACHE_SLOTS];
static char *volatile scratch;
static long served;

__attribute__((noinline)) static void forget_reply(void)
{
    scratch = malloc(48);
    scratch = NULL;
}

__attribute__((noinline)) static void remember_client(void)
{
    struct client *client = calloc(1, sizeof *client + 40);
    client->number = served;
    client->next = clients;
    clients = client;
}

__attribute__((noinline)) static void fill_cache(void)
{
    char **slot = &cache[served % CACHE_SLOTS];
    free(*slot);
    *slot = malloc(100 + (size_t)random() % 900);
    memset(*slot, 'c', 100);
}

int main(void)
{
    char byte;
    for (long answer_at = BATCH;; served++) {
        forget_reply();
        remember_client();
        fill_cache();
        if (served == answer_at) {
            printf("%d %p\n", getpid(), (void *)clients);
            fflush(stdout);
        }
        if (served % 100 == 0 && poll(&(struct pollfd){ .events = POLLIN }, 1, 1) > 0) {
            if (read(STDIN_FILENO, &byte, 1) <= 0)
                return 0;
            answer_at = served + BATCH;
        }
    }
}
