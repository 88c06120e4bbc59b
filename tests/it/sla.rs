use limsim::sla::{Availability, Calendar, MAX_NESTING, Nines, Span, System};
use proptest::prelude::*;

use crate::support::{Finished, Sandbox, csv_rows, seeded};

fn sla(args: &str) -> Finished {
    let args: Vec<&str> = ["sla"].into_iter().chain(args.split_whitespace()).collect();
    Sandbox::new().limsim(&args)
}

/// One column of the CSV, joined by spaces.
fn column(args: &str, name: &str) -> String {
    let rows = csv_rows(&sla(&format!("{args} --format csv")).exits(0).stdout);
    let values: Vec<&str> = rows.iter().map(|row| row[name].as_str()).collect();
    values.join(" ")
}

#[test]
fn two_to_six_nines_are_the_default() {
    let mut table = sla("").exits(0);
    for year in ["87.6 h", "8.76 h", "52.56 min", "5.256 min", "31.536 s"] {
        table = table.says(year);
    }
}

#[test]
fn csv_is_exact() {
    assert_eq!(
        sla("--nines 4 --format csv").exits(0).stdout,
        "availability_percent,period,period_s,downtime_s\n\
         99.99,year,31536000,3153.6\n\
         99.99,quarter,7776000,777.6\n\
         99.99,month,2592000,259.2\n\
         99.99,week,604800,60.48\n\
         99.99,day,86400,8.64\n"
    );
    assert_eq!(
        column("--nines 4 --calendar gregorian", "downtime_s"),
        "3155.6952 788.9238 262.9746 60.48 8.64"
    );
}

#[test]
fn every_spelling_of_a_target_agrees() {
    for target in [
        "--nines 3.5",
        "--availability 99.95",
        "--availability 99.95%",
        "--compose 99.95",
    ] {
        assert_eq!(
            column(&format!("{target} --per 28d"), "downtime_s"),
            "1209.6"
        );
    }
}

#[test]
fn downtime_gives_the_availability_and_comes_back_whole() {
    let args = "--downtime 43m --per month";
    sla(args).exits(0).says("99.9004%").says("(3 nines)");
    assert!(column(args, "downtime_s").contains(" 7740 2580 602 86"));
}

#[test]
fn budgets_count_requests_and_money() {
    let args = "--nines 4 --per month --rate 5000/s --cost 1000/m";
    assert_eq!(column(args, "error_budget_requests"), "1296000");
    assert_eq!(column(args, "cost"), "4320");
    sla(args).says("1,296,000").says("4,320");
    let args = "--nines 4 --per day --rate 1/s";
    assert_eq!(column(args, "error_budget_requests"), "8");
}

#[test]
fn alerts_follow_the_period() {
    let args = "--nines 3 --alerts";
    assert_eq!(column(args, "burn_rate"), "14.4 6 1");
    assert_eq!(column(args, "long_window_s"), "3600 21600 259200");
    assert_eq!(column(args, "short_window_s"), "300 1800 21600");
    assert_eq!(column(args, "error_rate"), "0.0144 0.006 0.001");
    assert_eq!(
        column("--nines 3 --alerts --per day", "burn_rate"),
        "0.48 0.2"
    );
    sla("--nines 1 --alerts").exits(0).says("can never fire");
}

#[test]
fn systems_compose() {
    let args = "--per day --compose series(99.95,parallel(99.99,99.9))";
    assert_eq!(column(args, "availability_percent"), "99.949990005");
    let many = format!("parallel({})", ["99.999"; 20].join(","));
    let availability = many.parse::<System>().unwrap().availability();
    assert!(availability < "100%".parse().unwrap());
    sla(&format!("--compose {many} --alerts --cost 1/s")).exits(0);
}

#[test]
fn decimal_commas_do_not_pass_for_more_parts() {
    let error = "series(99,95, 99,9)".parse::<System>().unwrap_err();
    assert!(error.0.contains("decimal"), "{error}");
    let system: System = "series(99, parallel(99,99))".parse().unwrap();
    assert_eq!(system.availability().to_string(), "98.9901%");
}

#[test]
fn bad_input_is_refused_by_its_cause() {
    let nested = |depth| {
        format!(
            "--compose {}99{}",
            "series(".repeat(depth),
            ")".repeat(depth)
        )
    };
    sla(&nested(MAX_NESTING)).exits(0);
    for (args, cause) in [
        ("--availability 0.999", "`99.9%` or `0.999%`"),
        ("--availability 1", "`100%` or `1%`"),
        ("--availability 99,9", "comma"),
        ("--availability 101", "above 100%"),
        ("--availability -5%", "negative"),
        ("--availability 0", "above zero"),
        ("--availability nan", "not a percentage"),
        (&format!("--availability 99.{}", "9".repeat(40)), "places"),
        ("--nines 3.2", "whole or halves"),
        ("--nines 0", "from 1 to 15"),
        ("--nines 99.9", "from 1 to 15"),
        ("--nines 3 --availability 99", "cannot be used with"),
        ("--downtime 43m", "--per"),
        ("--downtime 2d --per day", "longer than"),
        ("--per fortnight", "not year"),
        ("--availability 100 --alerts", "has none"),
        ("--rate 1000000000000000/ns", "too large"),
        ("--compose series(99,0.999)", "character 11: `0.999` could"),
        ("--compose series(99", "closes `series(`"),
        ("--compose series()", "expected a percentage"),
        ("--compose series(99))", "expected the end"),
        ("--compose paralel(99)", "did you mean `parallel`"),
        (&nested(MAX_NESTING + 1), "limit of 100"),
    ] {
        sla(args).exits(2).says(cause);
    }
}

#[test]
fn a_run_is_never_credited_with_more_than_it_showed() {
    for (good, total, said) in [
        (9_990, 10_000, "3 nines"),
        (9_989, 10_000, "2.5 nines"),
        (99_949, 100_000, "3 nines"),
        (9, 10, "1 nine"),
        (89, 100, "no nines"),
        (100, 100, "2 nines"),
        (3, 3, "no nines"),
    ] {
        assert_eq!(Nines::achieved(good, total).unwrap().to_string(), said);
    }
    assert_eq!(Nines::achieved(0, 0), None);
    let two_thirds = Availability::of_counts(2, 3).unwrap();
    assert_eq!(two_thirds.to_string(), "66.6%");
    assert_eq!(
        two_thirds.budget_spent("100".parse().unwrap()),
        f64::INFINITY
    );
    let day = Span::Day.length(Calendar::Simple);
    assert_eq!(two_thirds.downtime(day).to_string(), "8 h");
}

/// A system's spelling, and its availability in floating point.
fn systems() -> impl Strategy<Value = (String, f64)> {
    let part = (1..=1_000_000u32).prop_map(|millionths| {
        let text = format!("{}.{:04}%", millionths / 10_000, millionths % 10_000);
        (text, f64::from(millionths) / 1e6)
    });
    part.prop_recursive(5, 40, 5, |inner| {
        (any::<bool>(), prop::collection::vec(inner, 1..5)).prop_map(|(in_series, parts)| {
            let (texts, up): (Vec<String>, Vec<f64>) = parts.into_iter().unzip();
            let all_down: f64 = up.iter().map(|up| 1.0 - up).product();
            match in_series {
                true => (format!("series({})", texts.join(",")), up.iter().product()),
                false => (
                    format!(" Parallel ( {} )", texts.join(" , ")),
                    1.0 - all_down,
                ),
            }
        })
    })
}

/// Works out everything that is ever printed of an availability.
fn check_figures(availability: Availability) {
    let year = Span::Year.length(Calendar::Gregorian);
    let downtime = availability.downtime(year);
    assert!(downtime.seconds() <= year.get().as_secs_decimal());
    assert_eq!(
        downtime.to_string() == "0 s",
        availability.nines().is_none()
    );
    assert_eq!(
        availability.to_string() == "100%",
        availability.nines().is_none()
    );
    assert!(availability.rounded() <= availability);
    assert!(
        availability
            .nines()
            .is_none_or(|nines| nines.availability() <= availability)
    );
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn composition_agrees_with_probability((text, expected) in systems()) {
        let availability = text.parse::<System>().unwrap().availability();
        prop_assert!((availability.percent().as_f64() / 100.0 - expected).abs() < 1e-12);
        check_figures(availability);
    }

    #[test]
    fn damaged_systems_are_refused_or_parse_back(
        (text, _) in systems(),
        at: prop::sample::Index,
        cut in 0..4usize,
        noise in r"[(),%.\-+_e 09]{0,4}|[0-9]{0,32}|e-?[0-9]{1,11}|\PC{0,3}",
    ) {
        let (head, tail) = text.split_at(at.index(text.len()));
        match format!("{head}{noise}{}", &tail[cut.min(tail.len())..]).parse::<System>() {
            Ok(system) => {
                check_figures(system.availability());
                prop_assert_eq!(system.to_string().parse(), Ok(system));
            }
            Err(error) => prop_assert!(error.0.starts_with("at character")),
        }
    }

    #[test]
    fn any_counts_give_sound_figures(total in 1..=u64::MAX, bad: u64, shift in 0..64u32) {
        let good = total.saturating_sub(bad >> shift);
        check_figures(Availability::of_counts(good, total).unwrap());
    }
}

#[test]
fn a_long_value_does_not_bury_the_cause() {
    let finished = sla(&format!("--compose {}", "series(".repeat(1_500))).exits(2);
    assert!(finished.says("limit of 100").stderr.len() < 300);
}

const RULES: &str = "sla --nines 3 --prometheus --requests all_total";

#[test]
fn prometheus_rules_use_the_given_counters() {
    let limsim = |rest: &str| {
        let args = format!("{RULES} {rest}");
        Sandbox::new().limsim(&args.split(' ').collect::<Vec<_>>())
    };
    (limsim(r#"--errors all_total{code=~"5.."}"#).exits(0))
        .says(r#"sum(rate(all_total{code=~"5.."}[5m])) / sum(rate(all_total[5m]))"#)
        .says(r#"ratio_rate1h{slo="availability"} > 0.0144"#);
    for mistake in ["rate(bad[5m])", "bad{code=500}", "bad\nrules:", "bad{}}"] {
        let refused = limsim(&format!("--errors {mistake}")).exits(2);
        refused.says("expected a counter's name");
    }
}

/// One route fails 2% of its requests, which burns 20 times the budget, and the other none.
#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_rules_and_they_fire_on_a_fast_burn() {
    let series = |name: &str, route: &str, each_minute: u32| {
        format!("{{ series: '{name}{{route=\"{route}\"}}', values: '0+{each_minute}x70' }}")
    };
    let input = [
        series("all_total", "sick", 100),
        series("bad_total", "sick", 2),
        series("good_total", "sick", 98),
        series("all_total", "well", 100),
        series("good_total", "well", 100),
    ];
    let test = format!(
        r#"
rule_files: [rules.yml]
tests:
  - interval: 1m
    input_series: [{}]
    promql_expr_test:
      - expr: count by (route, slo, severity) (ALERTS{{alertstate="firing"}})
        eval_time: 65m
        exp_samples:
          - {{ labels: '{{route="sick", slo="a:\"b\"", severity="page"}}', value: 2 }}
          - {{ labels: '{{route="sick", slo="a:\"b\"", severity="ticket"}}', value: 1 }}
"#,
        input.join(", ")
    );
    for counted in ["--errors bad_total", "--good good_total{route!='x'}"] {
        let sandbox = Sandbox::new();
        let args = format!("{RULES} {counted} --by route --name a:\"b\"");
        let rules = sandbox
            .limsim(&args.split(' ').collect::<Vec<_>>())
            .exits(0);
        sandbox
            .write("rules.yml", rules.stdout)
            .write("test.yml", &test);
        for args in [
            ["check", "rules", "rules.yml"],
            ["test", "rules", "test.yml"],
        ] {
            let mut promtool = std::process::Command::new("promtool");
            let output = promtool
                .args(args)
                .current_dir(sandbox.path(""))
                .output()
                .unwrap();
            assert!(output.status.success(), "{output:?}");
        }
    }
}
