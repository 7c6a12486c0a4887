/* shop [ORDERS [PRODUCTS]]: loses a tree, a cycle for each order, and an open stream. */
#include "case.h"

struct product {
    struct product *left, *right;
    char *name;
    long price;
};

struct order {
    long number;
    struct customer *customer;
};

struct customer {
    char *email;
    struct order *last_order;
    long visits;
};

static NOINLINE void *xmalloc(size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        abort();
    return memory;
}

static NOINLINE struct product *load_catalog(long count)
{
    if (count == 0)
        return NULL;
    struct product *product = xmalloc(sizeof *product);
    product->name = strdup("a length of rope");
    product->left = load_catalog(count / 2);
    product->right = load_catalog((count - 1) / 2);
    return product;
}

static inline __attribute__((always_inline)) struct order *order_new(long number)
{
    struct order *order = xmalloc(sizeof *order);
    order->number = number;
    return order;
}

static NOINLINE void check_out(long number)
{
    struct customer *customer = xmalloc(sizeof *customer);
    customer->email = strdup("buyer@example.org");
    customer->last_order = order_new(number);
    customer->last_order->customer = customer;
    USE(customer);
}

static NOINLINE void read_settings(void)
{
    FILE *settings = fopen("/dev/null", "r");
    USE(settings);
}

int main(int argc, char **argv)
{
    long orders = argc > 1 ? strtol(argv[1], NULL, 10) : 50;
    long products = argc > 2 ? strtol(argv[2], NULL, 10) : 100;
    USE(load_catalog(products));
    for (long number = 0; number < orders; number++)
        check_out(number);
    read_settings();
    return done();
}
