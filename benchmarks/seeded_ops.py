"""Scores `quick` on the seeded faults of python/tests/seeded_ops, beside two checks with fixed tolerances.

Each fault runs on every case that `quick` has for its op and types. A case is *changed* if, on any input that any of the
three methods used for it, the faulty kernel's output differs in any bit of value from that of its fault-free twin, or
the faulty kernel crashes. The sign of zero counts, and all NaNs are one value. Shares are of the changed cases.

`assert_close` has its default tolerances, and `allclose` has rtol = atol = 1e-2. Both get one N(0, 1) input in the case's
shape and layout, and the twin's result in f64, rounded once. Both take NaN as equal to NaN.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python" / "tests"))

from seeded_ops.catalog import Kernel, Variant, variants
from seeded_ops.sweep import Result, check, quick_cases
from seeded_ops.tolerances import Trial

METHODS = ("kernelproof", "assert_close", "allclose(1e-2)")
EXAMPLES = 3


class Score(NamedTuple):
    result: Result
    changed: bool
    alarms: tuple[bool, bool, bool]


def scores_of(results: dict[Variant, list[Result]]) -> Iterator[tuple[Variant, Score]]:
    by_case: dict[tuple[Kernel, str], list[tuple[Variant, Result]]] = defaultdict(list)
    for variant, each in results.items():
        for result in each:
            by_case[variant.kernel, result.case].append((variant, result))
    for (_, case), runs in by_case.items():
        lines = [line for _, result in runs for line in result.printed.splitlines() if line.startswith("[[")]
        if not lines:
            raise RuntimeError(f"no kernel was called on {case}: {runs[0][1].detail}")
        trial = Trial(runs[0][0], case, lines[0])
        for variant, result in runs:
            opinion = trial.opinion(variant)
            # A stray access ends the call before its result can be compared.
            is_cut_short = any(f"({outcome}: " in result.detail for outcome in ("crash", "memory"))
            changed = opinion.changed or "changed" in result.printed or is_cut_short
            yield variant, Score(result, changed, (result.is_alarm, opinion.assert_close, opinion.allclose))


def alarms(scores: Sequence[Score]) -> list[int]:
    return [sum(score.alarms[method] for score in scores) for method in range(len(METHODS))]


def row(title: str, cells: Sequence[object], width: int = 44) -> None:
    print(f"{title:{width}}" + "".join(f"{cell:>16}" for cell in cells))


def shares(scores: Sequence[Score]) -> list[str]:
    return [f"{count / len(scores):.2%}" if scores else "-" for count in alarms(scores)]


def list_each(faults: dict[Variant, list[Score]], correct: dict[Variant, list[Score]]) -> None:
    row("Fault", ("changed cases", *METHODS), 60)
    for fault, scores in sorted(faults.items(), key=lambda entry: alarms(entry[1])[0] / max(1, len(entry[1]))):
        row(fault.name, (len(scores), *shares(scores)), 60)
        missed = [score.result for score in scores if not score.result.is_alarm]
        for result in missed[:: max(1, len(missed) // EXAMPLES)][:EXAMPLES]:
            print(f"    {result.outcome}: {result.case}")
    for variant, scores in correct.items():
        if false_alarms := [score.result for score in scores if score.result.is_alarm]:
            print(f"\n{variant.name} is correct, and fails {len(false_alarms)} of {len(scores)} cases")
            for result in false_alarms[:EXAMPLES]:
                print(f"    {result.case}: {result.detail}")
    print()


def summarise(faults: dict[Variant, list[Score]], correct: dict[Variant, list[Score]]) -> None:
    def with_any_alarm(group: dict[Variant, list[Score]]) -> list[int]:
        return [sum(alarms(scores)[method] > 0 for scores in group.values()) for method in range(len(METHODS))]

    changed = [score for scores in faults.values() for score in scores]
    clean = [score for scores in correct.values() for score in scores]
    row("", METHODS)
    row(f"Faults caught at least once, of {len(faults)}", with_any_alarm(faults))
    row(f"Changed cases caught, of {len(changed)}", shares(changed))
    for dtype in ("f32", "f16", "bf16"):
        of_type = [score for score in changed if score.result.case.split(":")[1] == dtype]
        row(f"  in {dtype}, of {len(of_type)}", shares(of_type))
    row(f"Correct variants with an alarm, of {len(correct)}", with_any_alarm(correct))
    row(f"Their cases with an alarm, of {len(clean)}", alarms(clean))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"], help="only these variants, such as 'softmax.*'")
    parser.add_argument("--verbose", action="store_true", help="list each fault, worst first, and each false alarm")
    options = parser.parse_args()
    chosen = [one for name, one in variants().items() if any(fnmatch(name, pattern) for pattern in options.patterns)]
    if not chosen:
        parser.error("no variant matches")

    faults: dict[Variant, list[Score]] = {one: [] for one in chosen if one.is_fault}
    correct: dict[Variant, list[Score]] = {one: [] for one in chosen if not one.is_fault}
    with np.errstate(all="ignore"):
        for variant, score in scores_of(check(quick_cases(chosen), trace=True)):
            if not variant.is_fault:
                correct[variant].append(score)
            elif score.changed:
                faults[variant].append(score)
    if options.verbose:
        list_each(faults, correct)
    summarise(faults, correct)


if __name__ == "__main__":
    main()
