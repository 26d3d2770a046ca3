"""`quick` catches every seeded fault of the neural-network ops, and passes every correct variant."""

from seeded_ops.catalog import variants
from seeded_ops.sweep import check, quick_cases

# The variants of a kernel share out a longer sweep. benchmarks/seeded_ops.py runs it all on each.
MOST_CASES = 160


def test_every_fault_is_caught():
    left = quick_cases([one for one in variants().values() if one.is_fault])
    assert len(left) >= 110
    # Most faults show in their first cases, and the rest of their sweep is then spared.
    for part in (slice(4), slice(4, 32), slice(32, None)):
        for fault, results in check({fault: cases[part] for fault, cases in left.items()}).items():
            if any(result.is_alarm for result in results):
                del left[fault]
    assert not left, f"missed: {' '.join(fault.name for fault in left)}"


def test_no_correct_variant_raises_an_alarm():
    shares = {}
    for turn, (variant, cases) in enumerate(
        quick_cases([one for one in variants().values() if not one.is_fault]).items()
    ):
        step = -(-len(cases) // MOST_CASES)
        shares[variant] = cases[turn % step :: step]
    assert len(shares) >= 30
    alarms = []
    for variant, results in check(shares).items():
        assert any(result.outcome == "pass" for result in results), variant.name
        alarms += [f"{variant.name} on {result.case}: {result.detail}" for result in results if result.is_alarm][:1]
    assert not alarms, "\n".join(alarms)
