#include <fmt/core.h>

int main(void) {
  return fmt::format("{:>4}", 42) != "  42";
}
