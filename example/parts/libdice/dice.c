#include "dice.h"

#include <stdlib.h>

int dice_sides(void) { return SIDES; }

int dice_roll(void) { return 1 + rand() % SIDES; }
