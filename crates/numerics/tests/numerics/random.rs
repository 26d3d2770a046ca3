use kernelproof_numerics::Stream;

/// A printed command repeats a failure only while these stay the same, on every machine and in every release.
#[test]
fn streams_are_pinned() {
    let mut random = Stream::new("small", 7);
    let draws = (
        [random.bits(), random.bits()],
        random.below(1000),
        random.signed(1000),
        random.normal(),
        random.permutation(6),
    );
    assert_eq!(
        draws,
        ([7639380641070916191, 9680492491091033836], 655, -995.0, -1.3882280166736487, vec![2, 3, 0, 1, 4, 5])
    );
}

/// The published first output of xoshiro256++ is `rotl(s0 + s3, 23) + s0`, with a state from SplitMix64.
#[test]
fn the_generator_is_xoshiro_seeded_by_xxh3() {
    let mut state = 0x2d06_8005_38d3_94c2u64; // XXH3 of no bytes
    let [s0, _, _, s3] = [(); 4].map(|()| {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    });
    assert_eq!(Stream::new("", 0).bits(), s0.wrapping_add(s3).rotate_left(23).wrapping_add(s0));
}

#[test]
fn name_and_seed_both_matter() {
    let [first, other_name, other_seed] =
        [("a", 0), ("b", 0), ("a", 1)].map(|(name, seed)| Stream::new(name, seed).bits());
    assert!(first != other_name && first != other_seed && other_name != other_seed);
}

#[test]
fn signed_draws_are_uniform_and_never_zero() {
    let (mut random, mut counts) = (Stream::new("signed", 0), [0u32; 7]);
    for _ in 0..60_000 {
        counts[(random.signed(3) + 3.0) as usize] += 1;
    }
    assert_eq!(counts[3], 0);
    assert!([0, 1, 2, 4, 5, 6].iter().all(|&index| counts[index].abs_diff(10_000) < 500), "{counts:?}");
}

#[test]
fn normal_draws_have_zero_mean_and_unit_variance() {
    let mut random = Stream::new("normal", 0);
    let draws: Vec<f64> = (0..100_000).map(|_| random.normal()).collect();
    let moment = |power| draws.iter().map(|x| x.powi(power)).sum::<f64>() / draws.len() as f64;
    assert!(moment(1).abs() < 0.02 && (moment(2) - 1.0).abs() < 0.03 && (moment(4) - 3.0).abs() < 0.2);
}

#[test]
fn every_permutation_is_drawn() {
    let mut random = Stream::new("permutation", 0);
    let orders: std::collections::HashSet<_> = (0..1000).map(|_| random.permutation(4)).collect();
    assert_eq!(orders.len(), 24);
    assert!(orders.iter().all(|order| (0..4).all(|item| order.contains(&item))));
}
