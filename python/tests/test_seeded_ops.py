"""`quick` catches every seeded fault of the neural-network ops, and passes every correct variant."""

from seeded_ops.catalog import variants
from seeded_ops.sweep import check, quick_cases


def test_every_fault_is_caught():
    left = quick_cases([one for one in variants().values() if one.is_fault])
    assert len(left) >= 110
    # Most faults show in their first cases, and the rest of their sweep is then spared.
    for part in (slice(4), slice(4, 32), slice(32, None)):
        for fault, results in check({fault: cases[part] for fault, cases in left.items()}).items():
            if any(result.is_alarm for result in results):
                del left[fault]
    assert not [fault.name for fault in left]


def test_no_correct_variant_raises_an_alarm():
    results = check(quick_cases([one for one in variants().values() if not one.is_fault]))
    assert len(results) >= 30
    for variant, each in results.items():
        assert any(result.outcome == "pass" for result in each), variant.name
    assert not {variant.name: result for variant, each in results.items() for result in each if result.is_alarm}
