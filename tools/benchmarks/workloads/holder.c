/* holder SHAPE: holds 1 GiB in 16 million small blocks, linked in random order as in a heap that
 * has aged. Prints a line when it is ready, and waits for SIGTERM.
 *
 *   table  a hash table with chains
 *   tree   a binary tree whose nodes know their parents
 *   list   one list, which no search can read ahead in */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BLOCKS = 1 << 24, BUCKETS = BLOCKS / 4 };

struct node {
    struct node *links[3];
    char payload[32];
};

struct node **roots;

static void leave(int number)
{
    (void)number;
    _exit(0);
}

int main(int argc, char **argv)
{
    struct node **all = malloc(BLOCKS * sizeof(struct node *));
    roots = calloc(BUCKETS, sizeof(struct node *));
    if (argc != 2 || !all || !roots)
        abort();
    for (size_t i = 0; i < BLOCKS; i++) {
        size_t other = (size_t)random() % (i + 1);
        all[i] = other < i ? all[other] : NULL;
        if (!(all[other] = calloc(1, sizeof(struct node))))
            abort();
    }
    int is_tree = strcmp(argv[1], "tree") == 0;
    size_t chains = strcmp(argv[1], "table") == 0 ? BUCKETS : 1;
    for (size_t i = 0; i < BLOCKS; i++) {
        if (is_tree && i > 0) {
            all[i]->links[2] = all[(i - 1) / 2];
            all[(i - 1) / 2]->links[i % 2] = all[i];
        } else {
            all[i]->links[0] = roots[i % chains];
            roots[i % chains] = all[i];
        }
    }
    free(all);
    signal(SIGTERM, leave);
    dprintf(STDOUT_FILENO, "ready\n");
    for (;;)
        pause();
}
