use std::cmp::Ordering;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

fn parse(filter: &str) -> Result<DataFilter, Invalid> {
    DataFilter::parse(serde_json::from_str(filter).unwrap())
}

fn matches(filter: &str, data: &str) -> bool {
    parse(filter).unwrap().matches(&Document::new(data))
}

/// The manual's rules, written as plainly as can be.
fn reference(filter: &Value, data: &Value) -> bool {
    fn values<'a>(data: &'a Value, path: &[&str]) -> Vec<&'a Value> {
        match (data, path) {
            (Value::Array(elements), _) => {
                elements.iter().flat_map(|it| values(it, path)).chain(path.is_empty().then_some(data)).collect()
            }
            (_, []) => vec![data],
            (_, [name, rest @ ..]) => data.get(name).map_or(Vec::new(), |member| values(member, rest)),
        }
    }
    let order = |a: &Value, b: &Value| match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64().partial_cmp(&b.as_f64()),
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        _ => (a == b).then_some(Ordering::Equal),
    };
    let amount = |value: &Value| match value {
        Value::String(text) => text.parse::<f64>().ok(),
        other => other.as_f64(),
    };
    let is_digits = |bound: &Value| bound.as_str().is_some_and(|text| text.bytes().all(|byte| byte.is_ascii_digit()));
    let against_bound = |value: &Value, bound: &Value| match (amount(value), amount(bound)) {
        (Some(value), Some(bound)) => value.partial_cmp(&bound),
        (None, Some(_)) if !is_digits(bound) => None,
        _ => order(value, bound),
    };
    filter.as_object().unwrap().iter().all(|(path, wanted)| {
        let found = values(data, &path.split('.').collect::<Vec<_>>());
        let any = |wanted, is: fn(Ordering) -> bool| found.iter().any(|it| order(it, wanted).is_some_and(is));
        let within = |bound, is: fn(Ordering) -> bool| found.iter().any(|it| against_bound(it, bound).is_some_and(is));
        match wanted {
            Value::Array(choices) => choices.iter().any(|choice| reference(choice, data)),
            Value::Object(operators) => operators.iter().all(|(operator, wanted)| match operator.as_str() {
                "$ne" => !any(wanted, Ordering::is_eq),
                "$in" => wanted.as_array().unwrap().iter().any(|wanted| any(wanted, Ordering::is_eq)),
                "$gt" => within(wanted, Ordering::is_gt),
                "$gte" => within(wanted, Ordering::is_ge),
                "$lt" => within(wanted, Ordering::is_lt),
                "$lte" => within(wanted, Ordering::is_le),
                "$prefix" => {
                    found.iter().filter_map(|it| it.as_str()).any(|it| it.starts_with(wanted.as_str().unwrap()))
                }
                _ => *wanted == !found.is_empty(),
            }),
            literal => any(literal, Ordering::is_eq),
        }
    })
}

fn text() -> impl Strategy<Value = Value> {
    prop_oneof!["[1ç\"\\x00]{0,2}", "a{15}[ab]{0,2}", "-?[019]{1,2}(\\.[05]{1,2})?"].prop_map(Value::from)
}

fn ordered() -> impl Strategy<Value = Value> {
    prop_oneof![text(), (-3..12).prop_map(Value::from), (-8..8).prop_map(|n| json!(f64::from(n) / 4.0))]
}

fn scalar() -> impl Strategy<Value = Value> {
    prop_oneof![4 => ordered(), 1 => select(vec![json!(null), json!(true), json!(false)])]
}

fn object(member: impl Strategy<Value = (&'static str, Value)>, most: usize) -> impl Strategy<Value = Value> {
    prop::collection::vec(member, 1..=most).prop_map(Value::from_iter)
}

fn data() -> impl Strategy<Value = Value> {
    let value = scalar().prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            object((select(&["a", "b"][..]), inner), 3)
        ]
    });
    object((select(&["a", "b"][..]), value), 3)
}

fn filter() -> impl Strategy<Value = Value> {
    let operator = prop_oneof![
        (Just("$ne"), scalar()),
        (Just("$in"), prop::collection::vec(scalar(), 0..6).prop_map(Value::from)),
        (select(&["$gt", "$gte", "$lt", "$lte"][..]), ordered()),
        (Just("$prefix"), text()),
        (Just("$exists"), any::<bool>().prop_map(Value::from)),
    ];
    let path = select(&["a", "a", "b", "a.a", "a.b", "b.a.b"][..]);
    let condition = (path, prop_oneof![1 => scalar(), 4 => object(operator, 2)]).boxed();
    object(condition.clone(), 2).prop_recursive(2, 8, 2, move |inner| {
        let choice = (Just("$or"), prop::collection::vec(inner, 1..3).prop_map(Value::from));
        object(prop_oneof![condition.clone(), choice], 2)
    })
}

/// A number of thousandths, in one of its many spellings.
fn spelled(thousandths: i128, zeros: usize, point: usize) -> String {
    let digits = format!("{:0>1$}{2}", thousandths.unsigned_abs(), point + 1, "0".repeat(zeros));
    let (whole, fraction) = digits.split_at(digits.len() - point - zeros);
    format!("{}{whole}.{fraction}0e{}", if thousandths < 0 { "-" } else { "" }, point as i32 - 3)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_filter_agrees_with_a_plain_reference(filter in filter(), data in data()) {
        prop_assert_eq!(matches(&filter.to_string(), &format!("{data:#}")), reference(&filter, &data));
    }

    #[test]
    fn numbers_compare_exactly_however_they_are_spelled(
        a in (any::<i128>(), 1..127).prop_map(|(number, shift)| number >> shift),
        difference in -2..=2_i128,
        spellings in [(0..4_usize, 0..45_usize), (0..4_usize, 0..45_usize)],
    ) {
        let [(a, left), (b, right)] = [(a, spellings[0]), (a + difference, spellings[1])]
            .map(|(number, (zeros, point))| (number, spelled(number, zeros, point)));
        for (operator, holds) in [("$gt", a > b), ("$gte", a >= b), ("$lt", a < b), ("$lte", a <= b), ("$ne", a != b)] {
            prop_assert_eq!(matches(&format!(r#"{{"n":{{"{operator}":{right}}}}}"#), &format!(r#"{{"n":{left}}}"#)), holds);
        }
    }

    #[test]
    fn any_json_is_a_filter_that_runs_or_a_refusal_that_names_its_field(
        json in scalar().prop_recursive(5, 30, 3, |inner| {
            let names = ["a", "a.b", "", ".", "a..b", "$or", "$in", "$ne", "$gt", "$prefix", "$exists", "$x", "\n"];
            prop_oneof![
                1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                3 => object((select(names.to_vec()), inner), 2),
            ]
        }),
        data in data(),
    ) {
        match parse(&json.to_string()) {
            Ok(filter) => prop_assert_eq!(filter.matches(&Document::new(&data.to_string())), reference(&json, &data)),
            Err(invalid) => prop_assert!(invalid.field.starts_with("filter") && !invalid.field.contains('\n')),
        }
    }
}

#[test]
fn data_is_read_as_a_receiver_reads_it() {
    for (filter, data, expected) in [
        (r#"{"a":1.1}"#, r#"{"a":1.10}"#, true),
        (r#"{"a":0}"#, r#"{"a":-0.0e7}"#, true),
        (r#"{"a":1}"#, r#"{"a":"1"}"#, false),
        (r#"{"a":{"$gt":1e400}}"#, r#"{"a":1e99999999999999999999999}"#, true),
        (r#"{"é":"ç"}"#, r#"{"\u00e9":"\u00E7"}"#, true),
        (r#"{"a":1}"#, r#"{"a":1,"a":2}"#, false),
        (r#"{"a":null}"#, r#"{"\ud800":"\ud800"}"#, false),
        (r#"{"a":2}"#, r#"[{"a":1},{"a":2}]"#, true),
        ("{}", "[]", true),
    ] {
        assert_eq!(matches(filter, data), expected, "{filter} on {data}");
    }
}

#[test]
fn a_path_can_have_a_name_with_a_dot_and_pick_an_element() {
    for (filter, data, expected) in [
        (r#"{"a\\.b":1}"#, r#"{"a.b":1}"#, true),
        (r#"{"a\\.b":1}"#, r#"{"a":{"b":1}}"#, false),
        (r#"{"a.b":1}"#, r#"{"a.b":1}"#, false),
        (r#"{"\\.a\\.\\..b":1}"#, r#"{".a..":{"b":1}}"#, true),
        (r#"{"a\\b":1}"#, r#"{"a\\b":1}"#, true),
        (r#"{"a.0.b":1}"#, r#"{"a":[{"b":1},{"b":2}]}"#, true),
        (r#"{"a.0.b":2}"#, r#"{"a":[{"b":1},{"b":2}]}"#, false),
        (r#"{"a.1.b":2,"a.b":1}"#, r#"{"a":[{"b":1},{"b":2}]}"#, true),
        (r#"{"a.1":{"$ne":1}}"#, r#"{"a":[1,2]}"#, true),
        (r#"{"a.2":{"$exists":false}}"#, r#"{"a":[1,2]}"#, true),
        (r#"{"0.1":2}"#, "[[1,2],[3,4]]", true),
        (r#"{"0":3}"#, "[[1,2],[3,4]]", false),
        (r#"{"a.b.0":3}"#, r#"{"a":[{"b":[1,2]},{"b":[3]}]}"#, true),
        (r#"{"a.200":1}"#, r#"{"a":[{"200":1}]}"#, true),
    ] {
        assert_eq!(matches(filter, data), expected, "{filter} on {data}");
    }
}

#[test]
fn a_range_compares_a_decimal_in_text_by_its_exact_value() {
    for (range, value, expected) in [
        (r#"{"$gte":"1000.00"}"#, r#""9.90""#, false),
        (r#"{"$gte":"9.90"}"#, r#""1000.00""#, true),
        (r#"{"$gte":1000}"#, r#""1000.00""#, true),
        (r#"{"$gt":"1000"}"#, r#""1000.00""#, false),
        (r#"{"$lt":"1000.00"}"#, "9.9", true),
        (r#"{"$lt":"-1.5"}"#, r#""-10""#, true),
        (r#"{"$gt":"12345678901234567890.10"}"#, r#""12345678901234567890.100000000000000000001""#, true),
        (r#"{"$lte":0.1}"#, r#""0.10000000000000000001""#, false),
        (r#"{"$gte":"1000.00"}"#, r#""9,90""#, false),
        (r#"{"$gte":"2026"}"#, r#""2026-05-05""#, true),
        (r#"{"$gte":"2026-01-01"}"#, r#""2025-12-31""#, false),
        (r#"{"$gte":1,"$in":[5]}"#, r#""5""#, false),
    ] {
        let (filter, data) = (format!(r#"{{"a":{range}}}"#), format!(r#"{{"a":{value}}}"#));
        assert_eq!(matches(&filter, &data), expected, "{range} on {value}");
    }
}

#[test]
fn a_filter_past_a_limit_is_refused() {
    let conditions = |count| Value::from_iter((0..count).map(|n| (format!("a{n}"), 1))).to_string();
    let values = |count| json!({"a": {"$in": vec![1; count]}}).to_string();
    let nested = |levels| format!("{}{{}}{}", r#"{"$or":["#.repeat(levels), "]}".repeat(levels));
    for (within, past, limit) in [
        (conditions(64), conditions(65), "64 conditions"),
        (values(1000), values(1001), "1000 values"),
        (nested(16), nested(3000), "16 levels"),
    ] {
        assert!(parse(&within).is_ok());
        assert!(parse(&past).unwrap_err().english.contains(limit));
    }
}

#[test]
fn a_bound_that_is_an_amount_with_marks_is_refused_unless_it_is_stored_already() {
    let with = |bound: &str| serde_json::value::to_raw_value(&serde_json::json!({"valor": {"$gte": bound}})).unwrap();
    for bound in ["1.000,00", "1,000.00", "1000,00", "R$ 10", "1 000", " 10.5"] {
        assert!(DataFilter::parse(&with(bound)).is_err(), "{bound}");
        assert!(DataFilter::parse_stored(&with(bound)).is_ok(), "{bound}");
    }
    for bound in ["1000.00", "2026-01-01 10:00", "1.2.3", "Silva, Ana"] {
        assert!(DataFilter::parse(&with(bound)).is_ok(), "{bound}");
    }
}
