#ifndef WIDGET_H
#define WIDGET_H

/* Leaks if PLANT_LEAK is set. Returns the length of the name. */
int widget_paint(const char *name);

#endif
