#ifndef GAINS_H
#define GAINS_H
__constant float GAINS[] = {1.0f, -2.0f, 0.5f};
#endif
