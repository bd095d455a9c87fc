#include <dice.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(void) {
  srand(time(NULL));
  printf("%d dice with %d sides:", DICE, dice_sides());
  for (int die = 0; die < DICE; die++)
    printf(" %d", dice_roll());
  printf("\n");
}
