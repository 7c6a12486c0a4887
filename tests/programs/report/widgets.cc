// A cycle of C++ objects, and a vector that it owns.
#include "case.h"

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
} // namespace ui

int main()
{
    ui::build(100);
    return done();
}
