"""Kernels of ops whose cases differ in their operands, and the answers that a range cannot judge."""

import kernelproof as kp
import numpy as np
import pytest

LINEAR = ["linear:f32:shape=3x5,out_features=4", "linear:f32:shape=3x5,out_features=4,bias=true"]


def never(x, w):
    return x @ w.T


def always(x, w, b):
    return x @ w.T + b


def either(x, w, *, bias=None):
    return x @ w.T + (0 if bias is None else bias)


@pytest.mark.parametrize(("function", "passes"), [(never, [0]), (always, [1]), (either, [0, 1])])
def test_the_signature_says_whether_a_kernel_takes_an_optional_tensor(function, passes):
    kernel = kp.kernel("linear")(function)
    assert kp.check(kernel, cases=[LINEAR[number] for number in passes]).counts == {"pass": len(passes)}
    assert kp.check(kernel, cases=LINEAR).counts.get("unsupported", 0) == 2 - len(passes)


def test_a_kernel_may_return_outputs_that_the_case_lacks():
    @kp.kernel("rms_norm")
    def rms_norm(x, weight, eps, stats):
        rstd = 1 / np.sqrt((x * x).mean(-1) + np.float32(eps))
        return x * rstd[..., None] * weight, rstd

    assert kp.check(rms_norm, cases=["rms_norm:f32:shape=3x9", "rms_norm:f32:shape=3x9,stats=true"]).counts == {
        "pass": 2
    }


def test_a_kernel_that_names_no_axis_gets_only_rows_of_a_matrix():
    @kp.kernel("softmax", contiguous=True)
    def softmax(x):
        weights = np.exp(x - x.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)

    assert set(kp.check(softmax).counts) == {"pass"}


def test_any_of_several_equal_maxima_passes_unless_the_case_says_which(failure):
    @kp.kernel("argmax")
    def last(x, ties):
        return x.shape[-1] - 1 - x[..., ::-1].argmax(-1)

    assert kp.check(last, cases=["argmax:f32:shape=9x40", "argmax:f32:shape=9x40,ties=last"]).counts == {"pass": 2}
    assert failure(last, "argmax:f32:shape=9x40,ties=first").outcome == "wrong"


def test_tied_positions_must_be_distinct(failure):
    @kp.kernel("topk")
    def topk(x, k):
        values = -np.sort(-x)[..., :k]
        return values, (x[..., None, :] == values[..., None]).argmax(-1)

    assert "which its row holds already" in failure(topk, "topk:f32:shape=9x40,k=3").detail


def test_a_copy_must_keep_the_sign_of_zero(failure):
    @kp.kernel("flip")
    def flip(x):
        return x[..., ::-1] + np.float32(0)

    assert "is 0, and must be -0, bit for bit" in failure(flip, "flip:f32:shape=9x40").detail
