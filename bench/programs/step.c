// One of a chain of small objects. Each copy has its own number in place of THIS_, and the next one's for NEXT_.
#include <string.h>

long step_NEXT_(long total);

const char *name_THIS_ = "step THIS_";
long visits_THIS_;

static long weigh(const char *name) { return strlen(name) / strlen("step THIS_"); }

long step_THIS_(long total) {
  visits_THIS_++;
  return step_NEXT_(total + weigh(name_THIS_));
}
