/* A number as text, for the C++ adapters, without the flash that printf would take. */
#ifndef PMU_BRIDGE_DECIMAL_H
#define PMU_BRIDGE_DECIMAL_H

#include <stdint.h>

namespace pmub {
namespace detail {

class Decimal {
  public:
    /* The text lasts until the next call. */
    char *Format(uint32_t number) {
        char *digit = digits_ + sizeof digits_ - 1;
        do {
            *--digit = static_cast<char>('0' + number % 10);
        } while (number /= 10);
        return digit;
    }

  private:
    char digits_[sizeof "4294967295"] = {};
};

} // namespace detail
} // namespace pmub

#endif
