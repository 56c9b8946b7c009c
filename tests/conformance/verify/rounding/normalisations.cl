#include "common.h"

KERNEL_OF(softmax) {
    float top = X(0), total = 0;
    EACH(i) top = PICK(fmax(top, X(i)), 0);
    EACH(i) total += exp(X(i) - top);
    EACH(i) Y(i) = exp(X(i) - top) / total;
}

KERNEL_OF(online_softmax) {
    float top = X(0), total = PICK(0, 1e-3f);
    EACH(i) {
        const float next = fmax(top, X(i));
        total = total * exp(top - next) + exp(X(i) - next);
        top = next;
    }
    EACH(i) Y(i) = exp(X(i) - top) * (1 / total);
}

KERNEL_OF(log_softmax) {
    float top = X(0), total = 0;
    EACH(i) top = fmax(top, X(i));
    EACH(i) total += exp(X(i) - top);
    EACH(i) Y(i) = PICK(X(i) - top - log(total), log(exp(X(i) - top) / total));
}

KERNEL_OF(layer_norm) {
    float mean = 0, squares = 0;
    EACH(i) mean += X(i);
    mean /= n;
    EACH(i) squares += (X(i) - mean) * (X(i) - mean);
    EACH(i) Y(i) = (X(i) - mean) * rsqrt(squares / n + PICK(1e-5f, 1e-6f));
}

KERNEL_OF(rms_norm) {
    float squares = 0;
    EACH(i) squares += X(i) * X(i);
    EACH(i) Y(i) = X(i) / PICK(sqrt(squares / n + 1e-6f), (sqrt(squares / n) + 1e-6f));
}

KERNEL_OF(unit_length) {
    float squares = 0;
    EACH(i) squares += X(i) * X(i);
    EACH(i) Y(i) = X(i) / PICK(fmax(sqrt(squares), 1e-6f), sqrt(fmax(squares, 1e-6f)));
}

KERNEL_OF(min_max) {
    float low = X(0), high = PICK(X(0), -50);
    EACH(i) low = fmin(low, X(i)), high = fmax(high, X(i));
    EACH(i) Y(i) = (X(i) - low) / (high - low + 1);
}

KERNEL_OF(response_norm) {
    EACH(i) {
        const float before = i > 0 ? X(i - 1) : 0, after = i + 1 < n ? X(i + 1) : 0;
        const float squares = before * before + X(i) * X(i) + after * after;
        Y(i) = X(i) * pow(2 + 1e-4f * squares, PICK(-0.75f, -0.7501f));
    }
}
