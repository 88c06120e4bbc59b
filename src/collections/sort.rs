//! A stable sort by time that distributes rows into buckets, and compares only within each.

use crate::units::Nanos;

/// Up to this many rows get a bucket or two each, so that few are left to compare.
const FINE_ROWS: usize = 1 << 15;

/// Longer inputs get a bucket for this many rows, because more buckets would outgrow the cache.
const ROWS_PER_BUCKET: usize = 16;

/// The row numbers in the order of their `times`. Those with equal times keep their order.
pub fn sorted_rows(times: &[Nanos]) -> Vec<u32> {
    let (first, last) = times.iter().fold((u64::MAX, 0), |(first, last), time| {
        (first.min(time.0), last.max(time.0))
    });
    let Some(span) = last.checked_sub(first) else {
        return Vec::new();
    };
    let buckets = (4 * times.len().min(FINE_ROWS)).max(times.len() / ROWS_PER_BUCKET);
    let shift = (span / buckets as u64)
        .checked_ilog2()
        .map_or(0, |log| log + 1);
    let bucket = |time: Nanos| ((time.0 - first) >> shift) as usize;

    let mut bounds = vec![0u32; bucket(Nanos(last)) + 2];
    // Equal stamps come in runs, and a run takes one update of its bucket.
    let runs = || times.chunk_by(|a, b| a == b);
    for run in runs() {
        bounds[bucket(run[0]) + 1] += run.len() as u32;
    }
    let mut start = 0;
    for bound in &mut bounds {
        start += std::mem::replace(bound, start);
    }
    // Placing the rows moves each bucket's upper bound from its start to its end.
    let mut rows = vec![0; times.len()];
    let mut next_rows = 0..;
    for run in runs() {
        let end = &mut bounds[bucket(run[0]) + 1];
        let places = rows[*end as usize..][..run.len()].iter_mut();
        places
            .zip(&mut next_rows)
            .for_each(|(place, row)| *place = row);
        *end += run.len() as u32;
    }

    let time_of = |row: &u32| times[*row as usize];
    let goes_back = |[a, b]: &[u32; 2]| time_of(b) < time_of(a);
    let mut done = 0;
    while let Some(pair) = rows[done..].array_windows().find(|pair| goes_back(pair)) {
        let unsorted = bucket(time_of(&pair[0]));
        done = bounds[unsorted + 1] as usize;
        rows[bounds[unsorted] as usize..done].sort_by_key(time_of);
    }
    rows
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use rand::RngExt;

    use super::*;
    use crate::rng::Seed;

    #[test]
    fn it_agrees_with_a_stable_comparison_sort() {
        let mut rng = Seed::new(1).stream();
        for len in [0, 1, 2, 3, 50, 3_000, 3 * FINE_ROWS] {
            for bits in [0, 3, 20, 64] {
                // The times have every order of magnitude, so some buckets are crowded.
                let times: Vec<Nanos> = (0..len)
                    .map(|_| {
                        Nanos(
                            rng.random::<u64>()
                                .unbounded_shr(rng.random_range(64 - bits..=64)),
                        )
                    })
                    .collect();
                let expected = (0..len as u32).sorted_by_key(|&row| times[row as usize]);
                assert_eq!(sorted_rows(&times), expected.collect_vec());
            }
        }
    }
}
