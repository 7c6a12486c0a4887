#include "heap/ordinals.h"

struct ordinals ordinals;
