// A cycle of C++ objects with a vector that it owns, and a cycle of shared pointers.
#include "case.h"

#include <memory>
#include <vector>

namespace ui
{
struct Widget {
    std::vector<long> sizes;
    Widget *parent = nullptr;
};

NOINLINE void build(int count)
{
    Widget *widget = new Widget;
    widget->parent = widget;
    widget->sizes.resize(count);
    USE(widget);
}

struct Timer {
    long period;
    std::shared_ptr<Timer> self;
};

NOINLINE void arm()
{
    auto timer = std::make_shared<Timer>();
    timer->self = timer;
    USE(timer.get());
}
} // namespace ui

int main()
{
    ui::build(100);
    ui::arm();
    return done();
}
