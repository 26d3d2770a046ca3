"""NumPy confirms the formulas of the BLAS extensions that none of the installed libraries has."""

import kernelproof as kp
import numpy as np
import pytest

ALL, COMPLEX = ["f64", "c128"], ["c128"]


def op(matrix, letter):
    return {"n": matrix, "t": matrix.T, "c": matrix.conj().T}[letter]


def scaled(scalar, matrix):
    return scalar * matrix if scalar else np.zeros_like(matrix)


def triangle(order, uplo, offset=0):
    return np.triu_indices(order, offset) if uplo == "u" else np.tril_indices(order, -offset)


def update(c, uplo, term, beta=1):
    stored = triangle(len(c), uplo)
    c[stored] = term[stored] + scaled(beta, c[stored])


def geam(a, b, transa, transb, alpha, beta):
    return scaled(alpha, op(a, transa)) + scaled(beta, op(b, transb))


def dgmm(a, x, side, incx):
    factors = x[:: -1 if incx < 0 else 1]
    return a * (factors[:, None] if side == "l" else factors)


def syrkx(a, b, c, uplo, trans, alpha, beta):
    update(c, uplo, scaled(alpha, op(a, trans) @ op(b, trans).T), beta)


def herkx(a, b, c, uplo, trans, alpha, beta):
    update(c, uplo, scaled(alpha, op(a, trans) @ op(b, trans).conj().T), beta)
    np.fill_diagonal(c, c.diagonal().real)


def trtri(a, uplo, diag):
    stored, whole = triangle(len(a), uplo, int(diag == "u")), np.eye(len(a), dtype=a.dtype)
    whole[stored] = a[stored]
    # With no pivoting, as an upper triangle needs none.
    a[stored] = (np.linalg.inv(whole) if uplo == "u" else np.linalg.inv(whole.T).T)[stored]


def symv(a, x, y, uplo, alpha, beta):
    half = np.triu(a) if uplo == "u" else np.tril(a).T
    return scaled(alpha, (half + np.triu(half, 1).T) @ x) + scaled(beta, y)


def syr(x, a, uplo, alpha):
    update(a, uplo, scaled(alpha, np.outer(x, x)))


def syr2(x, y, a, uplo, alpha):
    update(a, uplo, scaled(alpha, np.outer(x, y) + np.outer(y, x)))


def rot(x, y, c, s):
    x[:], y[:] = c.real * x + s * y, c.real * y - np.conj(s) * x


@pytest.mark.parametrize(
    ("function", "dtypes"),
    [*((one, ALL) for one in (geam, dgmm, syrkx, trtri)), *((one, COMPLEX) for one in (herkx, symv, syr, syr2, rot))],
)
def test_numpy_agrees(function, dtypes):
    report = kp.check(kp.kernel(function.__name__, dtypes)(function), jobs=1)
    assert set(report.counts) == {"pass"} and report.counts["pass"] > 50
