def same(x):
    return x


def halved(x):
    return x / 2


def copies(buffers, layouts):
    buffers["output"][layouts["output"].offsets()] = buffers["input0"][layouts["input0"].offsets()]


def forgets_padding(buffers, layouts):
    count = layouts["output"].count
    buffers["output"][:count] = buffers["input0"][:count]
