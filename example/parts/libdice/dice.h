#pragma once

int dice_sides(void);
int dice_roll(void);
