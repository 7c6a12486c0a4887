/* `objects WAY` loses a C++ object. A comment names the way on the line of its loss. */
#include "case.h"

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace shapes
{
struct Shape {
    virtual ~Shape() = default;
    long sides = 4;
};
struct Square : Shape {
};
} // namespace shapes

volatile long sink;

static NOINLINE void check(bool is_fine)
{
    if (!is_fine)
        throw std::runtime_error("no");
}

static NOINLINE void draw(shapes::Shape *shape)
{
    sink += shape->sides;
}

static NOINLINE void risk()
{
    std::string title(100, 'x');
    shapes::Shape *shape = new shapes::Square;
    draw(shape);
    check(title.empty()); /* thrown */
    delete shape;
}

static NOINLINE void thrown()
{
    try {
        risk();
    } catch (const std::exception &) {
        sink++;
    }
}

static NOINLINE void add(std::vector<shapes::Shape *> &all)
{
    all.push_back(new shapes::Square);
}

static NOINLINE void contained()
{
    std::vector<shapes::Shape *> all;
    add(all);
    for (int i = 0; i < 100; i++)
        all.push_back(nullptr);
} /* contained */

struct Peer {
    std::shared_ptr<Peer> other;
};

std::shared_ptr<Peer> pair;

static NOINLINE void introduce()
{
    pair = std::make_shared<Peer>();
    pair->other = std::make_shared<Peer>();
    pair->other->other = pair;
}

static NOINLINE void shared()
{
    introduce();
    pair.reset(); /* shared */
    sink++;
}

int main(int, char **argv)
{
    std::string way = argv[1];
    (way == "thrown" ? thrown : way == "contained" ? contained : shared)();
    return done();
}
