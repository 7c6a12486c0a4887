/* Loses a tree in which every node has a stack of its own. */
#include "case.h"

struct node {
    struct node *left, *right;
};

static NOINLINE struct node *parse(int count)
{
    struct node *node = count ? malloc(sizeof *node) : NULL;
    if (node) {
        node->left = parse(count / 2);
        node->right = parse((count - 1) / 2);
    }
    return node;
}

int main(void)
{
    USE(parse(20000));
    return done();
}
