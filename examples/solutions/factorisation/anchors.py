from factorisation import Factorisation


def damped_biases():
    return Factorisation(rank=0, bias_penalty=200.0)


def biases():
    return Factorisation(rank=0)


def factors():
    return Factorisation(penalty=20.0)
