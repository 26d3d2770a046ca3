# Faults of Netlib 3.11's CBLAS, all in conjugating a vector for row-major. The name in brackets is that of
# a finding in reproducers/blas_routines.py.
#     kernelproof run -b blas:libblas.so.3 --known-bugs known-bugs/netlib.yaml
definitions:
  - &row {backends: blas, dtype: [c64, c128], layout: row}
known_bugs:
  - <<: *row
    op: [hemv, hbmv, hpmv]
    incy: [536870928, -536870928]
    sometimes: true
    outcomes: memory
    reason: the loop that conjugates y overflows (far-row-major)
  - <<: *row
    op: [gemv, gbmv, trmv, tbmv, tpmv, trsv, tbsv, tpsv]
    trans: c
    when: "536870928"
    sometimes: true
    outcomes: memory
    reason: the loop that conjugates a vector overflows (far-row-major)
  - <<: *row
    op: [gemv, gbmv]
    m: 0
    trans: c
    sometimes: true
    outcomes: timeout
    reason: it hangs with no rows (empty-row-major)
  - <<: *row
    op: invalid
    when: (routine=he or routine=hb or routine=hp or routine=gerc) and argument=inc
    sometimes: true
    outcomes: memory
    reason: an increment of zero is accepted (zero-increment)
  - <<: *row
    op: invalid
    routine: [hemv, hbmv, hpmv]
    argument: uplo
    outcomes: memory
    reason: y is conjugated before uplo is checked, and left so (early-conjugate)
