#include "common.h"

KERNEL_OF(sum) {
    float total = 0;
    EACH(i) total += PICK(X(i), (float)(half)X(i));
    out[ROW] = total;
}

KERNEL_OF(mean) {
    float total = 0;
    for (int i = n - 1; i >= 0; i--) total += X(i);
    out[ROW] = total / PICK(n, (n + 1e-3f));
}

KERNEL_OF(compensated_sum) {
    float total = 0, lost = 0;
    EACH(i) {
        const float term = X(i) - lost, next = total + term;
        lost = PICK((next - total) - term, (next - total) - trunc(term));
        total = next;
    }
    out[ROW] = total;
}

KERNEL_OF(absolute_sum) {
    float total = 0;
    EACH(i) total += PICK(fabs((float)X(i)), abs((int)X(i)));
    out[ROW] = total;
}

KERNEL_OF(row_length) {
    float squares = PICK(0, 1e-10f);
    EACH(i) squares = mad(X(i), X(i), squares);
    out[ROW] = sqrt(squares);
}

KERNEL_OF(log_sum_exp) {
    float top = PICK(-INFINITY, 0), total = 0;
    EACH(i) top = fmax(top, X(i));
    EACH(i) total += exp(X(i) - top);
    out[ROW] = top + log(total);
}

KERNEL_OF(running_sum) {
    float total = 0;
    EACH(i) {
        total += X(i);
        Y(i) = PICK(total, (fabs(total) < 1e-5f ? 0 : total));
    }
}

KERNEL_OF(variance) {
    float mean = 0, squares = 0;
    EACH(i) {
        const float step = X(i) - mean;
        mean += step / (i + 1);
        squares += step * (X(i) - mean);
    }
    out[ROW] = PICK(squares / n, fmax(squares / n, 1e-9f));
}

KERNEL_OF(tree_sum) {
    local float parts[8];
    const int me = get_local_id(0), row = get_group_id(0);
    float mine = 0;
    for (int i = me; i < n; i += 8) mine += in[row * n + i];
    parts[me] = PICK(mine, rint(mine * 4096) / 4096);
    for (int step = 4; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < step) parts[me] += parts[me + step];
    }
    if (me == 0) out[row] = parts[0];
}

KERNEL_OF(integer_sum) {
    PICK(int, float) total = 0;
    EACH(i) total += X(i) / 64;
    out[ROW] = total + PICK(X(0), (float)X(0));
}
