//! One scrape of `/metrics`.

#[derive(Clone, Debug)]
pub struct Metrics {
    pub text: String,
}

impl Metrics {
    /// The sum of the series of `name` that have all of `labels`; 0 if there are none.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let labels: Vec<_> = labels.iter().map(|(label, value)| format!("{label}=\"{value}\"")).collect();
        self.text
            .lines()
            .filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '))
            .filter(|(series, _)| series.is_empty() || series.starts_with('{'))
            .filter(|(series, _)| labels.iter().all(|label| series.split(['{', ',', '}']).any(|part| part == label)))
            .map(|(_, value)| value.parse::<f64>().expect("a sample's value"))
            .sum()
    }
}

#[test]
fn a_sum_takes_only_the_named_metric_with_the_given_labels() {
    let text = "# TYPE a counter\na{x=\"1\",y=\"2\"} 3\na{x=\"2\",xx=\"1\"} 4\na_sum 50\nb 7\n".to_owned();
    let metrics = Metrics { text };
    assert_eq!(metrics.sum("a", &[]), 7.0);
    assert_eq!(metrics.sum("a", &[("x", "1")]), 3.0);
    assert_eq!(metrics.sum("b", &[]), 7.0);
}
