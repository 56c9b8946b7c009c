def times(weights, vector):
    return weights @ vector
