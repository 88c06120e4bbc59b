//! When each shape sends, and who.

use limsim::request::{Batch, Field, Request};
use limsim::units::Nanos;

use crate::simulated::{Run, assert_near, scenario};
use crate::support::Sandbox;

fn arrivals(text: &str) -> Vec<Request> {
    let scenario = scenario(text);
    let mut batch = Batch::default();
    (scenario
        .traffic
        .stream(scenario.settings.duration(), 1, None))
    .refill(&mut batch, 1_000_000);
    batch.iter().collect()
}

fn nanos(source: &str) -> Vec<u64> {
    arrivals(source)
        .iter()
        .map(|request| request.at.0)
        .collect()
}

fn millis(source: &str) -> Vec<u64> {
    nanos(source).iter().map(|time| time / 1_000_000).collect()
}

fn count_within(times: &[u64], seconds: std::ops::Range<u64>) -> f64 {
    times
        .iter()
        .filter(|&time| seconds.contains(&(time / 1_000)))
        .count() as f64
}

#[test]
fn steady_requests_are_rounded_up_and_stop_before_the_end() {
    let times = nanos("[[traffic]]; shape='steady'; rate='3/s'; start='1s'; end='2s'");
    assert_eq!(times, [1_000_000_000, 1_333_333_334, 1_666_666_667]);
    assert_eq!(
        millis("[[traffic]]; shape='steady'; rate='2/s'; count=3"),
        [0, 500, 1_000]
    );
}

#[test]
fn start_and_end_clip_a_repeating_burst_without_moving_it() {
    let burst = "[[traffic]]; shape='burst'; count=2; at='1s'; over='1s'; every='10s'";
    assert_eq!(
        millis(&format!("{burst}; start='11.2s'; end='31.5s'")),
        [11_500, 21_000, 21_500, 31_000]
    );
}

#[test]
fn an_edge_burst_straddles_the_edge() {
    let edge =
        "duration='25s'; [[traffic]]; shape='edge-burst'; window='10s'; count=2; every='10s'";
    assert_eq!(
        millis(edge),
        [9_500, 9_750, 10_000, 10_250, 19_500, 19_750, 20_000, 20_250]
    );
}

#[test]
fn poisson_gaps_are_exponential() {
    let times = nanos("duration='100s'; [[traffic]]; shape='poisson'; rate='1000/s'");
    assert_near(times.len() as f64, 100_000.0, 0.01);
    let long = times
        .windows(2)
        .filter(|pair| pair[1] - pair[0] > 2_000_000)
        .count();
    assert_near(long as f64 / times.len() as f64, (-2.0f64).exp(), 0.03);
}

#[test]
fn spikes_have_their_rate_and_are_counted() {
    let text = "duration='20s'; [[traffic]]; shape='spikes'; rate='500/s'; spike_rate='5000/s'; \
                spike_length='4s'; spike_every='100d'; first_spike='10s'";
    let times = millis(text);
    assert_near(count_within(&times, 0..10), 5_000.0, 0.05);
    assert_near(count_within(&times, 10..14), 20_000.0, 0.03);
    assert_near(count_within(&times, 14..20), 3_000.0, 0.06);
    assert!(
        Run::new(text)
            .finding()
            .iter()
            .any(|line| line.ends_with("had 1 spike."))
    );
}

#[test]
fn a_curve_follows_its_lines_and_ends_by_itself() {
    let times =
        millis("[[traffic]]; shape='curve'; points=[['0s', 0], ['10s', '4000/s'], ['20s', 0]]");
    for (seconds, expected) in [
        (0..5, 5_000.0),
        (5..10, 15_000.0),
        (10..15, 15_000.0),
        (15..20, 5_000.0),
    ] {
        assert_near(count_within(&times, seconds), expected, 0.05);
    }
}

#[test]
fn a_missing_row_of_counts_is_a_quiet_interval() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "counts.csv",
        "time,count\n0,10000\n10,30000\n20,5000\n50,10000\n",
    );
    let times = millis(&format!(
        "[[traffic]]; shape='curve'; file='{}'",
        sandbox.path("counts.csv").display()
    ));
    assert_near(count_within(&times, 10..20), 30_000.0, 0.03);
    assert_eq!(count_within(&times, 30..50), 0.0);
    assert_near(count_within(&times, 50..60), 10_000.0, 0.04);
}

#[test]
fn sources_merge_in_file_order_and_share_no_clients() {
    let requests = arrivals(
        "[[traffic]]; shape='burst'; count=2; at='1s'; [[traffic]]; shape='steady'; rate='1/s'; count=3",
    );
    let seen: Vec<_> = requests
        .iter()
        .map(|request| (request.at.0 / Nanos::SECOND.0, request.client))
        .collect();
    assert_eq!(seen, [(0, 1), (1, 0), (1, 0), (1, 1), (2, 1)]);
}

#[test]
fn adding_or_renaming_a_source_changes_no_other_draws() {
    let own = "[[traffic]]; shape='poisson'; rate='50/s'; clients=10";
    let alone = arrivals(&format!("duration='5s'; {own}"));
    let among = arrivals(&format!(
        "duration='5s'; [[traffic]]; shape='poisson'; rate='9/s'; {own}; name='x'; {own}"
    ));
    let of_entry = |entry| among.iter().filter(move |request| request.entry == entry);
    assert!(
        of_entry(1)
            .map(|request| (request.at, request.client - 1))
            .eq(alone.iter().map(|request| (request.at, request.client)))
    );
    assert_ne!(
        of_entry(1).next().unwrap().at,
        of_entry(2).next().unwrap().at
    );
}

#[test]
fn skewed_clients_follow_zipfs_law() {
    let requests = arrivals("[[traffic]]; shape='burst'; count=100000; clients=100; zipf=1");
    let sent_by = |client| {
        requests
            .iter()
            .filter(|request| request.client == client)
            .count() as f64
    };
    let harmonic: f64 = (1..=100).map(|rank| 1.0 / f64::from(rank)).sum();
    assert_near(sent_by(0), 100_000.0 / harmonic, 0.03);
    assert_near(sent_by(9), 10_000.0 / harmonic, 0.08);
}

#[test]
fn people_browse_in_clumps_at_the_stated_rate() {
    let requests = arrivals("duration='1h'; [[traffic]]; shape='browse'; rate='10/s'; clients=500");
    assert_near(requests.len() as f64, 36_000.0, 0.05);
    assert!(requests.is_sorted_by_key(|request| request.at));
    let repeats = requests
        .windows(2)
        .filter(|pair| pair[0].client == pair[1].client)
        .count();
    assert!(repeats > requests.len() / 2, "{repeats}");
}

#[test]
fn a_polite_crawler_obeys_robots_txt_and_its_hours() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "robots.txt",
        "User-agent: *\nDisallow: /\n\nUser-agent: Nice\nDisallow: /cart\nCrawl-delay: 20\n",
    );
    let crawler = |agent: &str| {
        format!(
            "duration='2d'; [[traffic]]; shape='crawler'; rate='5/s'; paths=['/cart/1', '/shop']; \
             hours='23:59-00:01'; agent='{agent}'; robots='{}'",
            sandbox.path("robots.txt").display()
        )
    };
    let seconds: Vec<u64> = millis(&crawler("Nice"))
        .iter()
        .map(|time| time / 1_000)
        .take(7)
        .collect();
    assert_eq!(seconds, [0, 20, 40, 86_340, 86_360, 86_380, 86_400]);
    let paths = scenario(&crawler("Nice"))
        .traffic
        .field(&Field::Path)
        .unwrap();
    assert_eq!((paths.len(), &*paths.shown(0)), (1, "/shop"));
    for agent in [
        "nice/2.1",
        "Mozilla/5.0 (compatible, Nice/2.1, +https://example.com/bot)",
    ] {
        assert_eq!(millis(&crawler(agent)), millis(&crawler("Nice")), "{agent}");
    }
    assert!(millis(&crawler("Nicer/1 (+https://example.com/nice)")).is_empty());
    assert!(millis(&crawler("Other")).is_empty());
}

#[test]
fn repeats_of_a_burst_may_overlap() {
    let times = millis("duration='3s'; [[traffic]]; shape='burst'; count=2; over='3s'; every='1s'");
    assert_eq!(times, [0, 1_000, 1_500, 2_000, 2_500]);
}

#[test]
fn a_crawlers_clients_can_be_skewed() {
    let requests =
        arrivals("duration='10s'; [[traffic]]; shape='crawler'; rate='300/s'; clients=2; zipf=1");
    let of_first = requests.iter().filter(|request| request.client == 0);
    assert_near(of_first.count() as f64, 2_000.0, 0.05);
}

#[test]
fn the_part_of_a_burst_before_the_start_takes_no_work() {
    let burst = "[[traffic]]; shape='burst'; count=50_000_000_000; over='100s'";
    assert_eq!(
        nanos(&format!("{burst}; start='99.999999995s'")),
        [99_999_999_996, 99_999_999_998]
    );
}
